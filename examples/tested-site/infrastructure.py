"""A page in a private bucket."""

import html

from pulumi_aws import s3


class Site:
    def __init__(self, greeting: str) -> None:
        self.bucket = s3.Bucket("site", force_destroy=True)
        self.page = s3.BucketObjectv2(
            "page",
            bucket=self.bucket.bucket,
            key="index.html",
            content=f"<h1>{html.escape(greeting)}</h1>",
            content_type="text/html",
        )
