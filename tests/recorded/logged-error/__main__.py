import pulumi
from lab import Thing, V

Thing("kept")
if V == 1:
    Thing("dropped")
else:
    pulumi.log.error("something is wrong")
