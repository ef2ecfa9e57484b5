from lab import Opts, Thing, V

Thing("stuck", value=min(V, 2), replaceOn=["value"], failOnce=["delete"])
Thing("guarded", Opts(protect=V == 3))
if V < 3:
    Thing.get("looked-up", "theirs")
else:
    Thing("adopted", Opts(import_="spare"), value="as found")
