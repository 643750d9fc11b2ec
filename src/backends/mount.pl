# Adds bind mounts to a running sandbox, from outside it. It is Perl since Node cannot make a system call.
# It loads no module: from the moment that it enters, every path is the sandbox's.
#
# Its arguments are a process of the sandbox, and "host" or "container" for where this runs. On stdin come a count,
# then a source, a target and "rw" or "ro" for each mount, each ending in NUL. It says "taken" when it holds the
# sources, waits for one more word, and says "mounted".
use v5.12;

my ($member, $place) = @ARGV;
# The same on x86-64 and arm64, but for three, which go by the machine in an ELF header.
my ($OPEN_TREE, $MOVE_MOUNT, $OPENAT2, $MOUNT_SETATTR) = (428, 429, 437, 442);
my %CALLS = (62 => [308, 272, 302], 183 => [268, 97, 261]);
my ($CLONE_NEWNS, $CLONE_NEWUSER, $NS_GET_USERNS, $RLIMIT_NOFILE) = (0x20000, 0x10000000, 0xb701, 7);
my ($AT_FDCWD, $AT_EMPTY_PATH, $AT_RECURSIVE, $O_PATH, $RESOLVE_NO_SYMLINKS) = (-100, 0x1000, 0x8000, 010000000, 4);
my ($CLONE_TREE, $READ_ONLY, $NOSUID_NODEV, $PRIVATE, $BOTH_BY_DESCRIPTOR) = (1, 1, 2 | 4, 1 << 18, 0x04 | 0x40);
my $nothing = '';

sub fail {
  syswrite STDERR, "cannot $_[0]: $!\n";
  exit 1;
}

sub word {
  local $/ = "\0";
  my $word = <STDIN> // exit 1;
  chomp $word or exit 1;
  return $word;
}

sub open_plainly {
  my ($path) = @_;
  my $how = pack 'Q3', $O_PATH, 0, $RESOLVE_NO_SYMLINKS;
  my $descriptor = syscall $OPENAT2, $AT_FDCWD, $path, $how, length $how;
  $descriptor >= 0 or fail "open $path";
  return $descriptor;
}

sub take {
  my ($source, $target, $access) = @_;
  my $tree = syscall $OPEN_TREE, open_plainly($source), $nothing, $CLONE_TREE | $AT_EMPTY_PATH | $AT_RECURSIVE;
  $tree >= 0 or fail "take what goes at $target";
  my $flags = pack 'Q4', $NOSUID_NODEV | ($access eq 'rw' ? 0 : $READ_ONLY), 0, $PRIVATE, 0;
  syscall($MOUNT_SETATTR, $tree, $nothing, $AT_EMPTY_PATH | $AT_RECURSIVE, $flags, length $flags) == 0
    or fail "restrict what goes at $target";
  return [$tree, $target];
}

open my $program, '<:raw', $^X or fail "read $^X";
read $program, my $header, 20;
my ($SETNS, $UNSHARE, $PRLIMIT) = @{ $CALLS{ unpack 'x18 S', $header } // die "it needs x86-64 or arm64\n" };

# Each mount takes three descriptors, and an engine may allow only a thousand at first.
my $limits = "\0" x 16;
syscall $PRLIMIT, 0, $RLIMIT_NOFILE, 0, $limits;
substr $limits, 0, 8, substr $limits, 8;
syscall $PRLIMIT, 0, $RLIMIT_NOFILE, $limits, 0;

open my $walls, '<', "/proc/$member/ns/mnt" or fail 'find the sandbox';
if ($place eq 'host') {
  # The user may mount only as the owner of the walls, and take only from a namespace that has the same owner.
  my $owner = ioctl $walls, $NS_GET_USERNS, 0 or fail "find the sandbox's user namespace";
  syscall($SETNS, $owner + 0, $CLONE_NEWUSER) == 0 or fail "enter the sandbox's user namespace";
  syscall($UNSHARE, $CLONE_NEWNS) == 0 or fail "copy the host's mounts";
}
my @mounts = map { take(word(), word(), word()) } 1 .. word();
syswrite STDOUT, "taken\n";
word;

syscall($SETNS, fileno $walls, $CLONE_NEWNS) == 0 or fail 'enter the sandbox';
for (@mounts) {
  my ($tree, $target) = @$_;
  syscall($MOVE_MOUNT, $tree, $nothing, open_plainly($target), $nothing, $BOTH_BY_DESCRIPTOR) == 0
    or fail "mount at $target";
}
syswrite STDOUT, "mounted\n";
