# Joins stdin and stdout to a socket of this container. It lasts as long as a monitor's connection, and Node would take
# a tenth of a second to start, and megabytes to stay.
use v5.12;
use Socket qw(AF_UNIX SOCK_STREAM SHUT_WR pack_sockaddr_un);

my ($path) = @ARGV;
my $RETRY_SECONDS = 0.02;
# A container counts as running before its program listens.
my $PATIENCE_SECONDS = 120;
my $CHUNK_BYTES = 65536;

sub copy {
  my ($from, $to) = @_;
  while (my $length = sysread $from, my $chunk, $CHUNK_BYTES) {
    for (my $at = 0; $at < $length;) { $at += syswrite($to, $chunk, $length - $at, $at) // return }
  }
}

socket my $socket, AF_UNIX, SOCK_STREAM, 0 or die "$!\n";
until (connect $socket, pack_sockaddr_un($path)) {
  die "nothing listens at $path\n" if time - $^T > $PATIENCE_SECONDS;
  select undef, undef, undef, $RETRY_SECONDS;
}

# Either side hanging up is how a connection ends.
$SIG{PIPE} = 'IGNORE';
my $sender = fork // die "$!\n";
if (!$sender) {
  copy(\*STDIN, $socket);
  shutdown $socket, SHUT_WR;
  exit;
}
copy($socket, \*STDOUT);
kill 'KILL', $sender;
waitpid $sender, 0;
