# A held file is a mount point, which the kernel will neither remove nor replace, and git and sed do both to change a
# file. So a run's calls to remove, rename or create a file are shown to supervise.pl first, and those on such a file
# are done in place, with an empty file standing for none. It is a convenience: whatever fails is left to the kernel.
package HeldFiles;
use v5.12;

my %MACHINES = (
  x64 => {
    audit => 0xc000003e,
    own => { seccomp => 317, process_vm_readv => 310, statx => 332, ppoll => 271, sendmsg => 46, recvmsg => 47 },
    shown => { unlink => 87, unlinkat => 263, rename => 82, renameat => 264, renameat2 => 316, open => 2, openat => 257 },
    no_follow => 0400000,
  },
  arm64 => {
    audit => 0xc00000b7,
    own => { seccomp => 277, process_vm_readv => 270, statx => 291, ppoll => 73, sendmsg => 211, recvmsg => 212 },
    shown => { unlinkat => 35, renameat => 38, renameat2 => 276, openat => 56 },
    no_follow => 0100000,
  },
);
my ($LOAD, $IF_EQUAL, $IF_SET, $RETURN, $ALLOW, $NOTIFY) = (0x20, 0x15, 0x45, 6, 0x7fff0000, 0x7fc00000);
my ($SET_FILTER, $NEW_LISTENER, $WAIT_KILLABLE, $CONTINUE, $WAKE_AT_ONCE) = (1, 8, 32, 1, 1);
my ($RECEIVE, $SEND, $ADD_DESCRIPTOR, $SET_FLAGS) = (0xc0502100, 0xc0182101, 0x40182103, 0x40082104);
my ($O_WRONLY, $O_CREAT, $O_EXCL, $O_TRUNC, $O_NONBLOCK) = (1, 0100, 0200, 01000, 04000);
my ($O_CLOEXEC, $O_PATH, $AT_CWD, $AT_NO_FOLLOW, $AT_EMPTY_PATH) = (02000000, 010000000, -100, 0x100, 0x1000);
my ($MOUNT_ROOT, $NO_REPLACE, $POLLIN, $POLLHUP, $EIO, $PATH_BYTES) = (0x2000, 1, 1, 0x10, 5, 4096);
my ($AF_UNIX, $SOCK_STREAM, $SOL_SOCKET, $SCM_RIGHTS) = (1, 1, 1, 1);
# Or the file could not take its next content.
my $OWNER_WRITES = 0200;
# Which argument holds the flags.
my %OPENS = (open => 1, openat => 2);

# Each takes the call's arguments, and gives its result, or nothing to leave it to the kernel.
my %HANDLERS = (
  unlink => sub { remove(path_at($AT_CWD, $_[0])) },
  unlinkat => sub { int32($_[2]) ? undef : remove(path_at(@_[0, 1])) },
  rename => sub { move(path_at($AT_CWD, $_[0]), path_at($AT_CWD, $_[1]), 0) },
  renameat => sub { move(path_at(@_[0, 1]), path_at(@_[2, 3]), 0) },
  renameat2 => sub { move(path_at(@_[0, 1]), path_at(@_[2, 3]), int32($_[4])) },
  open => sub { create(path_at($AT_CWD, $_[0]), map { int32($_) } @_[1, 2]) },
  openat => sub { create(path_at(@_[0, 1]), map { int32($_) } @_[2, 3]) },
);

our $listener;
my ($machine, %own, %names, $confine, $sender, $receiver, $request, $thread);

sub int32 { unpack 'l', pack 'L', $_[0] }

# Before the fork. `$confine` puts a process behind the run's own walls.
sub prepare {
  (my ($architecture, $kernel), $confine) = @_;
  my ($major, $minor) = $kernel =~ /^(\d+)\.(\d+)/;
  return if ($major <=> 5 || $minor <=> 9) < 0;
  $machine = $MACHINES{$architecture};
  %own = %{ $machine->{own} };
  %names = reverse %{ $machine->{shown} };
  return socketpair $sender, $receiver, $AF_UNIX, $SOCK_STREAM, 0;
}

sub filter {
  my ($allow, $notify) = map { [$RETURN, 0, 0, $_] } $ALLOW, $NOTIFY;
  my @steps = ([$LOAD, 0, 0, 4], [$IF_EQUAL, 1, 0, $machine->{audit}], $allow, [$LOAD, 0, 0, 0]);
  for my $number (sort keys %names) {
    my $flags = $OPENS{ $names{$number} };
    my @then = $flags ? ([$LOAD, 0, 0, 16 + 8 * $flags], [$IF_SET, 0, 1, $O_EXCL], $notify, $allow) : $notify;
    push @steps, [$IF_EQUAL, 0, scalar @then, $number], @then;
  }
  return join '', map { pack 'SCCL', @$_ } @steps, $allow;
}

# Sends or receives one descriptor.
sub pass {
  my ($call, $socket, $descriptor) = @_;
  my ($byte, $control) = (pack('x'), pack 'Qiiix4', 20, $SOL_SOCKET, $SCM_RIGHTS, $descriptor);
  my $vector = pack 'PQ', $byte, 1;
  my $message = pack 'x16PQPQx8', $vector, 1, $control, length $control;
  return syscall($own{$call}, fileno $socket, $message, 0) == 1 ? unpack 'x16i', $control : -1;
}

# In the command's process.
sub trap {
  my $steps = filter;
  my $program = pack 'Sx6P', length($steps) / 8, $steps;
  # Before Linux 5.19 a signal can interrupt a call that is being served.
  for my $flags ($NEW_LISTENER | $WAIT_KILLABLE, $NEW_LISTENER) {
    my $descriptor = syscall $own{seccomp}, $SET_FILTER, $flags, $program;
    pass('sendmsg', $sender, $descriptor), last if $descriptor >= 0;
  }
  close $sender;
}

# In the supervisor, which as their ancestor may read the memory of all the run's processes.
sub attend {
  close $sender;
  my $descriptor = pass 'recvmsg', $receiver, -1;
  close $receiver;
  ioctl $listener, $SET_FLAGS, $WAKE_AT_ONCE if $descriptor >= 0 && open $listener, '<&=', $descriptor;
}

# Answers one call, and closes the listener once no process is left that could make another.
sub serve {
  my ($waits) = @_;
  my ($poll, $at_once) = (pack('iss', fileno $listener, $POLLIN, 0), pack 'x16');
  syscall $own{ppoll}, $poll, 1, $waits ? 0 : $at_once, 0, 0;
  my $events = unpack 'x6s', $poll;
  return undef $listener if $events & $POLLHUP;
  $events & $POLLIN and ioctl $listener, $RECEIVE, my $notice = pack 'x80' or return;
  ($request, $thread, my ($number, @arguments)) = unpack 'QLx4lx12Q6', $notice;
  my $result = $HANDLERS{ $names{$number} }->(@arguments);
  my @answer = !defined $result ? (0, 0, $CONTINUE) : $result < 0 ? (0, $result, 0) : ($result, 0, 0);
  ioctl $listener, $SEND, my $response = pack 'QqlL', $request, @answer;
}

# With nobody to answer, a process that outlives the command could remove no file at all.
sub linger {
  serve 0 if $listener;
  return if !$listener || (fork // 1);
  close $_ for @_;
  serve 1 while $listener;
  exit;
}

# The caller's path, as this process can follow it.
sub path_at {
  my ($directory, $address) = (int32($_[0]), $_[1]);
  my $text = "\0" x $PATH_BYTES;
  my ($here, $there) = (pack('PQ', $text, $PATH_BYTES), pack 'QQ', $address, $PATH_BYTES);
  syscall($own{process_vm_readv}, $thread + 0, $here, 1, $there, 1, 0) > 0 or return '';
  my $path = unpack 'Z*', $text;
  return "/proc/$thread/" . ($path =~ m{^/} ? 'root' : $directory == $AT_CWD ? 'cwd' : "fd/$directory") . "/$path";
}

sub is_mount_point {
  my ($directory, $path, $flags) = @_;
  my $status = pack 'x256';
  return syscall($own{statx}, $directory, $path, $flags, 0, $status) == 0 && unpack('x8Q', $status) & $MOUNT_ROOT;
}

sub name_of { '/proc/self/fd/' . fileno $_[0] }

# A handle on the file, if it is held.
sub held {
  my ($path) = @_;
  is_mount_point $AT_CWD, $path, $AT_NO_FOLLOW or return undef;
  sysopen my $file, $path, $O_PATH | $machine->{no_follow} or return undef;
  my $is_held = -f $file && is_mount_point fileno $file, '', $AT_EMPTY_PATH;
  return $is_held && index(readlink name_of($file), "$ENV{LEA_WORKSPACE}/") == 0 ? $file : undef;
}

# The supervisor is outside Landlock, and must do nothing for a run that the run could not do itself.
sub as_the_run {
  my ($work) = @_;
  my $worker = fork // return undef;
  unless ($worker) {
    $confine->();
    exit($work->() ? 0 : $! + 0 || $EIO);
  }
  waitpid $worker, 0;
  return $? & 0x7f ? -$EIO : -($? >> 8);
}

sub remove {
  my $file = held $_[0] or return undef;
  return as_the_run sub { truncate name_of($file), 0 };
}

# A name that the worker can follow, which may not look into the caller's process, and the handle that it rests on.
sub anchored {
  my ($parent, $name) = $_[0] =~ m{^(.*/)([^/]+)\z}s or return;
  sysopen my $directory, $parent, $O_PATH or return;
  return (name_of($directory) . "/$name", $directory);
}

sub move {
  my ($from, $to, $flags) = @_;
  my ($held_source, $held_target) = (held($from), held($to));
  return undef if !$held_source && !$held_target || $flags & ~$NO_REPLACE;
  my ($source, $source_directory) = anchored $from or return undef;
  my ($target, $target_directory) = anchored $to or return undef;
  my @source = lstat $source;
  return undef unless -f _;
  my @target = lstat $target;
  return undef if @target && "@source[0, 1]" eq "@target[0, 1]";
  return undef if @target && $flags && !($held_target && -z _);
  return as_the_run sub {
    sysopen my $input, $source, $O_NONBLOCK | $machine->{no_follow} or return;
    $held_target or !@target or unlink $target or return;
    sysopen my $output, $target, $O_WRONLY | ($held_target ? $O_TRUNC : $O_CREAT | $O_EXCL), 0600 or return;
    local $/ = \65536;
    print $output $_ or return while <$input>;
    chmod $source[2] & 0777 | $OWNER_WRITES, $output and close $output or return;
    return $held_source ? truncate $source, 0 : unlink $source;
  };
}

sub create {
  my ($path, $flags, $mode) = @_;
  my $file = $flags & $O_CREAT && held $path or return undef;
  -z $file and open my $status, '<', "/proc/$thread/status" or return undef;
  my ($umask) = map { /^Umask:\s*(\d+)/ ? oct $1 : () } <$status>;
  sysopen my $opened, name_of($file), $flags & ~($O_CREAT | $O_EXCL | $machine->{no_follow}) or return -$!;
  chmod $mode & 0777 & ~$umask | $OWNER_WRITES, $opened;
  my $gift = pack 'QLLLL', $request, 0, fileno $opened, 0, $flags & $O_CLOEXEC;
  return (ioctl($listener, $ADD_DESCRIPTOR, $gift) // -$!) + 0;
}

1;
