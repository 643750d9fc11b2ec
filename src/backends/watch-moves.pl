# Tells whether files have been renamed or removed, even if they were put back. It is Perl since Node's own watching
# also reports each write in a directory, and says nothing when a flood of those has made it lose events.
#
# The argument is Node's name for the architecture. On stdin come a count, then a path and its device:inode for each
# file, each ending in NUL. It answers that, and each further word, with a line that has a sign for each file:
# "=" if it has stayed, "!" if it has not, and "?" if there is no telling.
use v5.12;

my %CALLS = (x64 => [294, 254], arm64 => [26, 27]);
my ($INOTIFY_INIT, $ADD_WATCH) = @{ $CALLS{ $ARGV[0] } // exit 1 };
my ($O_NONBLOCK, $O_PATH, $ATTRIB, $DELETE_SELF, $MOVE_SELF, $OVERFLOWED) = (04000, 010000000, 0x4, 0x400, 0x800, -1);

sub word {
  local $/ = "\0";
  my $word = <STDIN> // exit;
  chomp $word or exit;
  return $word;
}

open my $events, '<&=', syscall $INOTIFY_INIT, $O_NONBLOCK or exit 1;

# Through a descriptor, so that what is watched is the very file that was meant.
sub watch {
  my ($path, $identity) = @_;
  sysopen my $file, $path, $O_PATH or return 0;
  return 0 if join(':', (stat $file)[0, 1]) ne $identity;
  # A file that has a second name can be unlinked and linked again, which shows only in its attributes.
  my $wanted = $MOVE_SELF | $DELETE_SELF | (-d _ ? 0 : $ATTRIB);
  my $watch = syscall $ADD_WATCH, fileno $events, my $link = '/proc/self/fd/' . fileno $file, $wanted;
  return $watch > 0 ? $watch : 0;
}

my @watches = map { watch(word(), word()) } 1 .. word();
my %signs = (0 => '?');
do {
  while (sysread $events, my $some, 1 << 16) {
    my @fields = unpack '(l L x8)*', $some;
    while (my ($watch, $what) = splice @fields, 0, 2) {
      if ($what == $ATTRIB || $watch == $OVERFLOWED) { $signs{$watch} //= '?' }
      else { $signs{$watch} = '!' }
    }
  }
  syswrite STDOUT, join('', map { $signs{$_} // $signs{$OVERFLOWED} // '=' } @watches) . "\n";
} while word() ne '';
