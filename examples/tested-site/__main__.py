import pulumi
from infrastructure import Site

site = Site(pulumi.Config().require("greeting"))
pulumi.export("BUCKET", site.bucket.bucket)
