import pulumi
from lab import Group, Opts, Provider, Thing, V

was = [pulumi.Alias(name="east")] if V == 2 else []
provider = Provider("east" if V == 1 else "orient", Opts(aliases=was), region="east")
group = Group("group")
target = Thing("target", Opts(provider=provider), value=[None, 1e21, -0.5, "", {}, []])
Thing("pointer", value={"resource": target, "component": group})
group.register_outputs({"target": target})
pulumi.export("values", target.value)
pulumi.export("nothing", None)
