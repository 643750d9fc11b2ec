# Starts one run on real pipes or a terminal, and copies between those and its own stdin, stdout and stderr, which are
# sockets to the guest. It is Perl since Node can make neither, and cannot see a child stop. It loads no module, for speed.
#
# On descriptor 3 the guest sends the run (see run.ts), then the lines "signal NUMBER" and "resize ROWS COLUMNS".
# The answers are the lines "started", "suspended" and "exited CODE".
use v5.12;

my ($architecture, $kernel) = @ARGV;
my %CALLS = (x64 => [14, 289, 157, 302], arm64 => [135, 74, 167, 261]);
my ($SIGPROCMASK, $SIGNALFD, $PRCTL, $PRLIMIT) = @{ $CALLS{$architecture} // fail("it needs x86-64 or arm64, not $architecture") };
my ($SIG_SETMASK, $SIGCHLD, $SET_CHILD_SUBREAPER, $WNOHANG, $WUNTRACED, $EAGAIN) = (2, 17, 36, 1, 2, 11);
my ($F_SETFL, $O_RDWR, $O_NOCTTY, $O_NONBLOCK) = (4, 2, 0400, 04000);
my ($TCGETS, $TCSETS, $TIOCSCTTY, $TIOCSPGRP, $TIOCSWINSZ) = (0x5401, 0x5402, 0x540e, 0x5410, 0x5414);
my ($TIOCGPGRP, $TIOCGPTN, $TIOCSPTLCK, $IUTF8) = (0x540f, 0x80045430, 0x40045431, 0x4000);
my $CHUNK_BYTES = 1 << 16;
# After the exit: how long a background process may hold an output open, and more than a pipe can hold.
my ($DRAIN_SECONDS, $DRAIN_BYTES) = (0.5, 2 << 20);

my ($guest, $master, $slave, $command, $patience, $holds_files, @flows);
my $orders = '';

sub fail {
  syswrite STDERR, "lea: the command cannot be started: $_[0].\n";
  syswrite $guest, "exited 125\n" if $guest;
  exit 125;
}

sub hear { sysread $guest, $orders, $CHUNK_BYTES, length $orders or exit 125 }

sub take {
  hear while length $orders < $_[0];
  return substr $orders, 0, $_[0], '';
}

sub block_signals { syscall $SIGPROCMASK, $SIG_SETMASK, my $mask = pack('q', $_[0]), 0, 8 }

sub resize { ioctl $master, $TIOCSWINSZ, my $size = pack 'S4', @_, 0, 0 }

sub new_pipe {
  pipe my $reader, my $writer or fail "no pipe: $!";
  return ($reader, $writer);
}

sub flow {
  fcntl $_, $F_SETFL, $O_NONBLOCK for @_;
  push @flows, { from => $_[0], to => $_[1], held => '' };
}

# Each of these two gives the command's stdin, stdout and stderr.
sub open_terminal {
  sysopen $master, '/dev/ptmx', $O_RDWR | $O_NOCTTY or fail "no terminal: $!";
  my ($number, $modes) = (pack('i', 0), "\0" x 64);
  ioctl $master, $TIOCSPTLCK, $number and ioctl $master, $TIOCGPTN, $number or fail "no terminal: $!";
  $ENV{LEA_TTY} = '/dev/pts/' . unpack 'i', $number;
  sysopen $slave, $ENV{LEA_TTY}, $O_RDWR | $O_NOCTTY and ioctl $slave, $TIOCSCTTY, 0 or fail "no terminal: $!";
  ioctl $slave, $TCGETS, $modes and ioctl $slave, $TCSETS, $modes |= pack 'L', $IUTF8;
  resize @_;
  flow \*STDIN, $master;
  flow $master, \*STDOUT;
  return ($slave) x 3;
}

sub open_pipes {
  my ($merges) = @_;
  my ($input, $feed) = new_pipe;
  flow \*STDIN, $feed;
  my @outputs = map { my ($reader, $writer) = new_pipe; flow $reader, $_; $writer } \*STDOUT, $merges ? () : \*STDERR;
  return ($input, @outputs[0, -1]);
}

sub load { do(__FILE__ =~ s/[^\/]*$/$_[0]/r) or fail $@ || $! }

sub confine { $ENV{LEA_LANDLOCK} and load 'landlock.pl' and Landlock::enter() }

# Without a privilege, neither a priority nor a hard limit can be raised. -1, for no limit, is the largest unsigned.
sub inherit {
  my ($niceness, @limits) = split ' ', $_[0];
  setpriority 0, 0, $niceness if $niceness;
  while (my ($resource, @wanted) = splice @limits, 0, 3) {
    syscall $PRLIMIT, 0, 0 + $resource, 0, my $present = pack 'Q2';
    my (undef, $most) = unpack 'Q2', $present;
    syscall $PRLIMIT, 0, 0 + $resource, my $new = pack('Q2', map { $_ < 0 || $_ > $most ? $most : $_ } @wanted), 0;
  }
}

# The host's description of the terminal. Runs that start together must not see half of it.
sub write_terminfo {
  my $entry = delete $ENV{LEA_TERMINFO} // return;
  my $path = join '/', $ENV{TERMINFO}, substr($ENV{TERM}, 0, 1), $ENV{TERM};
  return if -e $path;
  mkdir substr $path, 0, pos $path while $path =~ m{[^/](?=/)}g;
  open my $file, '>', "$path.$$" or return;
  print $file pack 'H*', $entry and close $file and rename "$path.$$", $path;
}

# In a group of its own below the session's leader, since the kernel lets Ctrl-Z stop no other.
sub become {
  my ($ends, $placed, $inherited, @words) = @_;
  close $guest;
  undef $guest;
  setpgrp;
  ioctl $slave, $TIOCSPGRP, my $group = pack 'i', $$ if $slave;
  close $placed;
  open STDIN, '<&', $ends->[0] and open STDOUT, '>&', $ends->[1] and open STDERR, '>&', $ends->[2] or fail $!;
  block_signals 0;
  confine;
  write_terminfo;
  HeldFiles::trap() if $holds_files;
  inherit $inherited;
  exec { $words[0] } @words or fail $!;
}

sub start {
  my ($umask, $inherited, $merges, $size, $count, @words) = split /\0/, take(unpack 'N', take 4), -1;
  %ENV = splice @words, 0, 2 * $count;
  umask $umask;
  my @ends = $size ? open_terminal(split ' ', $size) : open_pipes($merges);
  $holds_files = delete $ENV{LEA_HELD_FILES} && load('held-files.pl') && HeldFiles::prepare($architecture, $kernel, \&confine);
  my ($waiting, $placed) = new_pipe;
  $command = fork // fail $!;
  become \@ends, $placed, $inherited, @words unless $command;
  # No key or signal is passed on before the command's group can get it.
  close $placed;
  sysread $waiting, my $nothing, 1;
  HeldFiles::attend() if $holds_files;
  close $_ for $slave ? () : @ends;
  syswrite $guest, "started\n";
}

# gVisor, which calls itself Linux 4.4.0, keeps a terminal's new size, but tells nobody.
sub announce_size {
  my $group = pack 'i', 0;
  ioctl $slave, $TIOCGPGRP, $group and kill 'WINCH', -unpack 'i', $group;
}

sub obey {
  while ($orders =~ s/^(\w+) (.*)\n//) {
    if ($1 eq 'signal') { kill $2, -$command }
    elsif ($slave) { resize split ' ', $2; announce_size if $kernel eq '4.4.0' }
  }
}

sub finish {
  my ($flow) = @_;
  @flows = grep { $_ != $flow } @flows;
  close $_ for grep { !$master || $_ != $master } @$flow{qw(from to)};
  # A terminal that nobody reads is hung up.
  if ($master && $flow->{from} == $master && !defined $patience) {
    finish($_) for my @others = @flows;
    close $master;
    kill $_, -$command for qw(HUP CONT);
  }
}

sub reap {
  while ((my $child = waitpid -1, $WNOHANG | $WUNTRACED) > 0) {
    next if $child != $command || defined $patience;
    my $status = ${^CHILD_ERROR_NATIVE};
    my $signal = $status & 0x7f;
    syswrite($guest, "suspended\n"), next if $signal == 0x7f;
    syswrite $guest, 'exited ' . ($signal ? 128 + $signal : $status >> 8) . "\n";
    $patience = $DRAIN_SECONDS;
    close $slave if $slave;
    finish $_ for grep { $_->{from} == \*STDIN } @flows;
    $_->{allowance} = $DRAIN_BYTES for @flows;
  }
}

sub is_late { defined $patience && $patience <= 0 }

# Nothing is read while something is held, so a slow reader slows the writer.
sub advance {
  my ($flow) = @_;
  if ($flow->{held} eq '') {
    my $read = sysread $flow->{from}, $flow->{held}, $CHUNK_BYTES;
    return if !defined $read && $! == $EAGAIN && !is_late;
    return finish $flow if !$read || defined $patience && ($flow->{allowance} -= $read) < 0;
  }
  my $written = syswrite $flow->{to}, $flow->{held};
  if (defined $written) { substr $flow->{held}, 0, $written, '' }
  elsif ($! != $EAGAIN) { finish $flow }
}

# So that `pkill perl` misses it.
$0 = 'lea-run';
open $guest, '+<&=', 3 or fail $!;
# Node passes on a descriptor or two of its own.
opendir my $listing, '/proc/self/fd' or fail $!;
my @inherited = grep { /^\d+$/ && $_ > 3 } readdir $listing;
closedir $listing;
for (@inherited) { my $stray; open $stray, '<&=', $_ and close $stray }
# No signal ends it but SIGKILL, and a child's is read from a descriptor, where it cannot slip past select.
block_signals -1;
my $descriptor = syscall $SIGNALFD, -1, my $wanted = pack('Q', 1 << $SIGCHLD - 1), 8, $O_NONBLOCK;
open my $children, '<&=', $descriptor or fail $!;
# Orphans stay below it, where the guest finds them when the run is killed.
syscall $PRCTL, $SET_CHILD_SUBREAPER, 1, 0, 0, 0;
start;
obey;

while (@flows || !defined $patience) {
  my ($readable, $writable) = ('', '');
  vec($readable, fileno $_, 1) = 1 for $guest, $children, $HeldFiles::listener // ();
  my @empty = grep { $_->{held} eq '' } @flows;
  vec($readable, fileno $_->{from}, 1) = 1 for @empty;
  vec($writable, fileno $_->{to}, 1) = 1 for grep { $_->{held} ne '' } @flows;
  my ($found, $left) = select $readable, $writable, undef, @empty ? $patience : undef;
  next if $found < 0;
  $patience = $found ? $left : 0 if defined $patience && @empty;

  my @due = grep { is_late || vec($readable, fileno $_->{from}, 1) || vec($writable, fileno $_->{to}, 1) } @flows;
  advance $_ for @due;
  HeldFiles::serve() if $HeldFiles::listener && vec $readable, fileno $HeldFiles::listener, 1;
  if (vec $readable, fileno $guest, 1) { hear; obey }
  if (vec $readable, fileno $children, 1) { sysread $children, my $signals, 1024; reap }
}

HeldFiles::linger(\*STDIN, \*STDOUT, \*STDERR, $guest, $master // ()) if $holds_files;
# The guest hangs up first. If this did, a late signal's write would fail, and the guest would lose the exit code.
shutdown $guest, 1;
1 while sysread $guest, $orders, $CHUNK_BYTES;
