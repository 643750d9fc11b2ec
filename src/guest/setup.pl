# Runs the setup commands that are not marked as done, in order. One that fails is tried again by the next run.
use strict;

my @commands = map { pack 'H*', $_ } split ' ', delete $ENV{LEA_SETUP};
my @marks = split ' ', delete $ENV{LEA_SETUP_MARKS};

for my $mark (@marks) {
  my $command = shift @commands;
  system 'mkdir', '-p', $mark =~ s{/[^/]+$}{}r;
  # Another run may be at it. Perl closes this on exec, so a server that the command leaves behind does not hold it.
  open my $lock, '>', "$mark.lock" or die "lea: warning: the setup commands cannot run: $mark: $!\n";
  flock $lock, 2;
  next if -e $mark;
  my $shown = $command =~ s/[\x00-\x1f\x7f]+/ /gr;
  print STDERR "lea: setup: $shown\n";
  system '/bin/sh', '-c', $command;
  my $code = $? & 127 ? 128 + ($? & 127) : $? >> 8;
  die "lea: warning: that setup command exited with $code, so it and the rest are left for the next run\n" if $code;
  open my $done, '>', $mark;
}
