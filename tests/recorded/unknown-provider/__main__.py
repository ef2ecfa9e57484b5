from lab import Opts, Provider, Thing, V

cluster = Thing("cluster", value=V, replaceOn=["value"], deleteFirst=True)
inside = Provider("inside", region=cluster.arn)
app = Thing("app", Opts(provider=inside))
Thing("user", value=app.arn)
