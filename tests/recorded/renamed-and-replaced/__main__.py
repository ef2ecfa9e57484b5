import pulumi
from lab import Opts, Thing, V

for name, first in (("a", False), ("b", True)):
    was = [pulumi.Alias(name=f"{name}1")]
    thing = Thing(f"{name}{min(V, 2)}", Opts(aliases=was), value=V, replaceOn=["value"], deleteFirst=first)
    Thing(f"{name}-user", value=thing.arn)
