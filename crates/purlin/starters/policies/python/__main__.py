"""Two rules for AWS."""

from pulumi_policy import (
    EnforcementLevel,
    PolicyPack,
    ReportViolation,
    ResourceValidationArgs,
    ResourceValidationPolicy,
)

EVERYWHERE = {"0.0.0.0/0", "::/0"}


def no_open_ingress(args: ResourceValidationArgs, report: ReportViolation) -> None:
    if args.resource_type == "aws:ec2/securityGroup:SecurityGroup":
        for rule in args.props.get("ingress", []):
            if EVERYWHERE & {*rule.get("cidrBlocks", []), *rule.get("ipv6CidrBlocks", [])}:
                report("Name the networks that need access.", None)


def recent_mysql(args: ResourceValidationArgs, report: ReportViolation) -> None:
    if args.resource_type == "aws:rds/instance:Instance" and args.props.get("engine") == "mysql":
        version = args.props.get("engineVersion")
        if version and [int(part) for part in version.split(".")[:2]] < [5, 7]:
            report(f"This one has {version}.", None)


PolicyPack(
    "my-policies",
    enforcement_level=EnforcementLevel.MANDATORY,
    policies=[
        ResourceValidationPolicy("no-open-ingress", "No ingress may be open to the internet.", no_open_ingress),
        ResourceValidationPolicy("mysql-5.7-or-later", "MySQL must be 5.7 or later.", recent_mysql),
    ],
)
