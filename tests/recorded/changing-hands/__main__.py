from lab import Opts, Thing, V

if V == 1:
    Thing("released")
    Thing("displaced")
    Thing.get("adopted", "theirs")
    Thing.get("own", "other")
else:
    Thing.get("released", "released-1")
    Thing.get("displaced", "other")
    Thing("adopted", Opts(import_="theirs"), value=1)
    Thing("own")
