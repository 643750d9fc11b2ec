# Makes one address lead to the guest, in a sandbox that has only a loopback: see protocol/redirection.ts. A listener at
# the address itself would keep the user's servers from its ports. It is Perl since Node cannot make a system call.
#
# Its arguments are a process of the sandbox, the address, the loopback address that stands for port 0, and the guest's
# port. It says "taken" when it holds the sandbox's network, waits for a word, and says "redirected".
use v5.12;

my ($member, $address, $base, $port) = @ARGV;
($address, $base) = map { pack 'C4', split /\./ } $address, $base;
# By the machine in an ELF header.
my %SETNS = (62 => 308, 183 => 268);
my ($CLONE_NEWUSER, $CLONE_NEWNET, $NS_GET_USERNS) = (0x10000000, 0x40000000, 0xb701);
my ($AF_INET, $AF_NETLINK, $SOCK_RAW, $NETLINK_ROUTE, $NETLINK_NETFILTER) = (2, 16, 3, 0, 12);
my ($REQUEST, $CREATE_AND_ANSWER, $NESTED) = (1, 1 | 4 | 0x400, 0x8000);

sub fail {
  syswrite STDERR, "cannot $_[0]: $!\n";
  exit 1;
}

# Netlink's attributes, from pairs of a type and a value. The types are those of linux/rtnetlink.h and nf_tables.h.
sub attributes {
  my ($type, $value, @rest) = @_;
  return '' unless defined $type;
  ($type, $value) = ($type | $NESTED, attributes(@$value)) if ref $value;
  return pack('S S a* x!4', 4 + length $value, $type, $value) . attributes(@rest);
}

sub message {
  my ($type, $flags, $body) = @_;
  return pack 'L S S L L a*', 16 + length $body, $type, $flags, 0, 0, $body;
}

# The kernel answers a whole batch's failure first, and otherwise each message in turn.
sub ask {
  my ($what, $protocol, $answers, @messages) = @_;
  socket my $kernel, $AF_NETLINK, $SOCK_RAW, $protocol or fail $what;
  syswrite $kernel, join '', @messages or fail $what;
  for (1 .. $answers) {
    sysread $kernel, my $answer, 1 << 16 or fail $what;
    fail $what if $! = -unpack 'x16 l', $answer;
  }
  return $kernel;
}

sub add_route {
  my ($NEW_ROUTE, $LOCAL_TABLE, $STATIC, $HOST_SCOPE, $LOCAL) = (24, 255, 4, 254, 2);
  my ($DESTINATION, $INTERFACE, $SOURCE) = (1, 4, 7);
  my $route = pack('C8 L', $AF_INET, 32, 0, 0, $LOCAL_TABLE, $STATIC, $HOST_SCOPE, $LOCAL, 0)
    . attributes($DESTINATION => $address, $INTERFACE => pack('L', 1), $SOURCE => pack('C4', 127, 0, 0, 1));
  ask 'add a route', $NETLINK_ROUTE, 1, message($NEW_ROUTE, $CREATE_AND_ANSWER, $route);
}

sub number { pack 'N', shift }
sub step { (1 => [1 => "$_[0]\0", 2 => $_[1]]) }

sub add_rule {
  my ($NFTABLES, $BEGIN, $END, $TABLE, $CHAIN, $RULE) = (10, 16, 17, 0, 3, 6);
  my ($OUTPUT, $BEFORE_FILTERS, $IP_HEADER, $PORTS, $EQUAL, $DNAT) = map { number($_) } 3, -100, 1, 2, 0, 1;
  my ($first, $second, $four, $name) = (number(1), number(2), number(4), "lea\0");
  my @steps = (
    # If the destination is the address,
    step(payload => [1 => $first, 2 => $IP_HEADER, 3 => number(16), 4 => $four]),
    step(cmp => [1 => $first, 2 => $EQUAL, 3 => [1 => $address]]),
    # take both ports, put the base in place of the source's,
    step(payload => [1 => $first, 2 => $PORTS, 3 => number(0), 4 => $four]),
    step(bitwise => [1 => $first, 2 => $first, 3 => $four, 4 => [1 => number(0xffff)], 5 => [1 => $base]]),
    # and send the packet to the guest's port at the address that this spells.
    step(immediate => [1 => $second, 2 => [1 => pack('n', $port)]]),
    step(nat => [1 => $DNAT, 2 => number($AF_INET), 3 => $first, 5 => $second]),
  );
  my $mark = sub { message(shift, $REQUEST, pack 'x2 n', $NFTABLES) };
  my $add = sub { message($NFTABLES << 8 | shift, $CREATE_AND_ANSWER, pack('C x3', $AF_INET) . attributes(1 => $name, @_)) };
  ask 'add a NAT rule with nftables', $NETLINK_NETFILTER, 3,
    $mark->($BEGIN),
    $add->($TABLE),
    $add->($CHAIN, 3 => $name, 4 => [1 => $OUTPUT, 2 => $BEFORE_FILTERS], 7 => "nat\0"),
    $add->($RULE, 2 => $name, 4 => \@steps),
    $mark->($END);
}

open my $program, '<:raw', $^X or fail "read $^X";
read $program, my $header, 20;
my $SETNS = $SETNS{ unpack 'x18 S', $header } // die "it needs x86-64 or arm64\n";

open my $network, '<', "/proc/$member/ns/net" or fail 'find the sandbox';
my $owner = ioctl $network, $NS_GET_USERNS, 0 or fail "find the sandbox's user namespace";
# This fails for the host's own network, whose user namespace it is already in.
syscall($SETNS, $owner + 0, $CLONE_NEWUSER) == 0 or fail "enter the sandbox's user namespace";
syscall($SETNS, fileno $network, $CLONE_NEWNET) == 0 or fail "enter the sandbox's network";
syswrite STDOUT, "taken\n";
sysread STDIN, my $word, 64 or exit 1;

# As under Docker, a server may listen on any port. Nothing rests on it, so a read-only /proc/sys is no failure.
if (open my $setting, '>', '/proc/sys/net/ipv4/ip_unprivileged_port_start') { syswrite $setting, '0' }
# The rule goes first, so that the address leads to the guest or nowhere. Closing its socket is slow, so that waits.
my $kernel = add_rule;
add_route;
syswrite STDOUT, "redirected\n";
