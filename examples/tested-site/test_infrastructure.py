"""Needs neither purlin nor a provider."""

import unittest

import pulumi
from infrastructure import Site


class Mocks(pulumi.runtime.Mocks):
    def new_resource(self, args):
        return f"{args.name}-id", {"bucket": "mocked"} | args.inputs

    def call(self, args):
        return {}


pulumi.runtime.set_mocks(Mocks())


class TestSite(unittest.TestCase):
    @pulumi.runtime.test
    def test_the_greeting_is_escaped(self):
        page = Site("<b>").page
        expected = ["mocked", "<h1>&lt;b&gt;</h1>"]
        return pulumi.Output.all(page.bucket, page.content).apply(lambda seen: self.assertEqual(seen, expected))
