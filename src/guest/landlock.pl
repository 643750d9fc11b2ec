# Lets a command, and all that it starts, write only to the trees in LEA_LANDLOCK. Then becomes that command.
# Without a command it prints the kernel's Landlock ABI, or 0. It is Perl since Node cannot make a system call.
use v5.12;

# The same on x86-64 and arm64, but for prctl, which goes by the machine in an ELF header.
my ($CREATE_RULESET, $ADD_RULE, $RESTRICT_SELF) = (444, 445, 446);
my %PRCTL = (62 => 157, 183 => 167);
my ($ASK_ABI, $PATH_BENEATH, $NO_NEW_PRIVS, $O_PATH) = (1, 1, 38, 010000000);
my ($EPERM, $ENOENT, $EACCES, $ENOSYS, $EOPNOTSUPP) = (1, 2, 13, 38, 95);
my ($WRITE_FILE, $REMOVE_AND_MAKE, $REFER, $TRUNCATE) = (1 << 1, 0x1ff << 4, 1 << 13, 1 << 14);

# supervise.pl loads this file, and has names of its own.
package Landlock;

sub fail {
  print STDERR "lea: Landlock could not $_[0]: $!.\nNothing was run. Check this machine with: lea doctor\n";
  exit 125;
}

sub abi {
  my $abi = syscall $CREATE_RULESET, 0, 0, $ASK_ABI;
  return $abi if $abi > 0;
  # Not built in, switched off at boot, or hidden by a container that lea itself is in.
  return 0 if grep { $! == $_ } $ENOSYS, $EOPNOTSUPP, $EPERM;
  fail 'tell its version';
}

sub allow {
  my ($ruleset, $handle, $rights) = @_;
  my $rule = pack 'Ql', $rights, fileno $handle;
  return syscall($ADD_RULE, $ruleset, $PATH_BENEATH, $rule, 0) == 0;
}

sub allow_path {
  my ($ruleset, $path, $if_directory, $if_file) = @_;
  if (sysopen my $handle, $path, $O_PATH) {
    allow($ruleset, $handle, -d $handle ? $if_directory : $if_file) or fail "allow $path";
  } elsif ($! != $ENOENT && $! != $EACCES) {
    fail "open $path";
  }
}

sub forgo_privileges {
  open my $program, '<:raw', $^X or fail "read $^X";
  read $program, my $header, 20;
  my $prctl = $PRCTL{ unpack 'x18 S', $header } or return;
  syscall($prctl, $NO_NEW_PRIVS, 1, 0, 0, 0) == 0 or fail 'set no-new-privileges';
}

sub confine {
  my ($abi, @trees) = @_;
  my $content = $WRITE_FILE | ($abi >= 3 ? $TRUNCATE : 0);
  my $everything = $content | $REMOVE_AND_MAKE | $REFER;
  my $handled = pack 'Q', $everything;
  my $ruleset = syscall $CREATE_RULESET, $handled, length $handled, 0;
  $ruleset >= 0 or fail 'make a ruleset';

  allow_path($ruleset, $_, $everything, $content) for @trees;
  # All of /proc, since /proc/self is another directory for each process. Its links are judged by where they lead.
  allow_path($ruleset, $_, $content, $content) for '/proc', map {"/dev/$_"} qw(null zero full random urandom tty ptmx pts);

  forgo_privileges;
  syscall($RESTRICT_SELF, $ruleset, 0) == 0 or fail 'confine the run';
}

sub enter {
  my $abi = abi;
  my @trees = map { s/%([0-9A-F]{2})/chr hex $1/ge; $_ } split /:/, delete $ENV{LEA_LANDLOCK};
  # ABI 1 refuses every move between directories, which git and package managers cannot do without.
  confine($abi, @trees) if $abi >= 2;
}

return 1 if caller;
say abi() and exit unless @ARGV;
enter;
exec { $ARGV[0] } @ARGV or print STDERR "lea: the command cannot be started: $!.\n";
exit 125;
