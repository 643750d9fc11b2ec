# The first program of an agent's container on a cluster. It becomes init.pl, with the pod's sidecar on stdin and stdout.
# The sidecar listens once the sandbox's files are in place, and takes one connection, so no run can be the caller.
use v5.12;
use Socket qw(AF_INET SOCK_STREAM IPPROTO_TCP TCP_NODELAY INADDR_LOOPBACK pack_sockaddr_in);

my ($port, @init) = @ARGV;
my $RETRY_SECONDS = 0.02;
# The sidecar has ended by then, and the pod must not outlast it.
my $PATIENCE_SECONDS = 3600;
$SIG{TERM} = sub { exit };

while (time - $^T < $PATIENCE_SECONDS) {
  socket my $sidecar, AF_INET, SOCK_STREAM, 0 or die $!;
  if (connect $sidecar, pack_sockaddr_in($port, INADDR_LOOPBACK)) {
    setsockopt $sidecar, IPPROTO_TCP, TCP_NODELAY, 1;
    open STDIN, '<&', $sidecar and open STDOUT, '>&', $sidecar or die $!;
    exec { $^X } $^X, '-f', $0 =~ s/dial\.pl$/init.pl/r, @init;
    die $!;
  }
  select undef, undef, undef, $RETRY_SECONDS;
}
