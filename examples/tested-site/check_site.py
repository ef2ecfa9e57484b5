"""Runs under `purlin test`, which gives it the stack's outputs."""

import os

import boto3

page = boto3.client("s3").get_object(Bucket=os.environ["BUCKET"], Key="index.html")
assert page["Body"].read() == b"<h1>Hello</h1>", "the page has another greeting"
