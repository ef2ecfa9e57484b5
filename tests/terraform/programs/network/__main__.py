"""A server in a network of its own, in another region than the stack's."""

import pulumi
import pulumi_aws as aws

west = aws.Provider(
    "west",
    region="us-west-2",
    default_tags=aws.ProviderDefaultTagsArgs(tags={"cost_centre": "web"}),
    max_retries=3,
    skip_credentials_validation=True,
    skip_metadata_api_check=True,
    skip_requesting_account_id=True,
)
there, ask_there = pulumi.ResourceOptions(provider=west), pulumi.InvokeOptions(provider=west)

zones = aws.get_availability_zones(state="available", opts=ask_there)
image = aws.ec2.get_ami(
    most_recent=True,
    owners=["amazon"],
    filters=[aws.ec2.GetAmiFilterArgs(name="name", values=["amzn2-ami-hvm-*-x86_64-gp2"])],
    opts=ask_there,
)

vpc = aws.ec2.Vpc("main", cidr_block="10.8.0.0/16", enable_dns_hostnames=True, tags={"Name": "main"}, opts=there)
subnet = aws.ec2.Subnet("public", vpc_id=vpc.id, cidr_block="10.8.1.0/24", availability_zone=zones.names[0], opts=there)
gateway = aws.ec2.InternetGateway("gateway", vpc_id=vpc.id, opts=there)
routes = aws.ec2.RouteTable(
    "routes", vpc_id=vpc.id, routes=[{"cidr_block": "0.0.0.0/0", "gateway_id": gateway.id}], opts=there
)
aws.ec2.RouteTableAssociation("routed", subnet_id=subnet.id, route_table_id=routes.id, opts=there)
group = aws.ec2.SecurityGroup(
    "web",
    vpc_id=vpc.id,
    ingress=[
        aws.ec2.SecurityGroupIngressArgs(protocol="tcp", from_port=port, to_port=port, cidr_blocks=["10.0.0.0/8"])
        for port in (443, 80)
    ],
    egress=[{"protocol": "-1", "from_port": 0, "to_port": 0, "cidr_blocks": ["0.0.0.0/0"]}],
    opts=there,
)
server = aws.ec2.Instance(
    "server",
    ami=image.id,
    instance_type=aws.ec2.InstanceType.T3_MICRO,
    subnet_id=subnet.id,
    vpc_security_group_ids=[group.id],
    user_data="#!/bin/sh\necho hello\n",
    tags={"Name": "server"},
    opts=there,
)

shared = aws.ec2.Vpc.get("shared", pulumi.Config().require("sharedVpc"))

pulumi.export("instance", server.id)
pulumi.export("image", image.id)
pulumi.export("address", server.private_ip)
pulumi.export("volumeSize", server.ebs_block_devices[0].volume_size)
pulumi.export("tokens", server.metadata_options.http_tokens)
pulumi.export("tags", vpc.tags_all)
pulumi.export("sharedRange", shared.cidr_block)
