# The first process of an agent's container. It starts the guest, and ends the container, by exiting, when the guest or
# the monitor has gone. A run has the guest's user and can freeze it, but Linux lets it send no such signal here.
#
# The guest gets a copy of stdin. With the pipe itself, a run could hide its end by holding it open or leaving it full.
use v5.12;

my ($architecture, @guest) = @ARGV;
my %PRCTL = (x64 => 157, arm64 => 167);
my ($SET_DUMPABLE, $AF_UNIX, $SOCK_STREAM, $F_SETFL, $O_NONBLOCK, $EINTR, $EAGAIN) = (4, 1, 1, 4, 04000, 4, 11);
my $CHUNK_BYTES = 1 << 16;

sub fail {
  syswrite STDERR, "lea: the guest cannot be started: $_[0].\n";
  exit 125;
}

# So that no run can trace it, or open its descriptors.
syscall($PRCTL{$architecture} // fail("it needs x86-64 or arm64, not $architecture"), $SET_DUMPABLE, 0, 0, 0, 0) == 0 or fail $!;
socketpair my $feed, my $input, $AF_UNIX, $SOCK_STREAM, 0 or fail $!;
unless (fork // fail $!) {
  open STDIN, '<&', $input and exec { $guest[0] } @guest;
  fail $!;
}
close $input;
fcntl $feed, $F_SETFL, $O_NONBLOCK;
# So that `pkill perl` misses it.
$0 = 'lea-init';
# The kernel then reaps the orphans.
$SIG{CHLD} = 'IGNORE';
# An engine that shuts down would otherwise wait for it.
$SIG{TERM} = sub { exit };

# The channel's flow control bounds what is held.
my $held = '';
while (1) {
  my ($readable, $writable) = ('', '');
  vec($readable, fileno $_, 1) = 1 for \*STDIN, $feed;
  vec($writable, fileno $feed, 1) = 1 if $held ne '';
  if (select($readable, $writable, undef, undef) < 0) { $! == $EINTR ? next : exit }
  # The guest writes nothing there, so this is its end.
  exit if vec $readable, fileno $feed, 1;
  if (vec $readable, fileno STDIN, 1) { sysread STDIN, $held, $CHUNK_BYTES, length $held or exit }
  my $written = syswrite $feed, $held;
  if (defined $written) { substr $held, 0, $written, '' }
  elsif ($! != $EAGAIN) { exit }
}
