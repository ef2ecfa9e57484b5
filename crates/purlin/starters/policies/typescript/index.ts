import { PolicyPack, type ResourceValidation } from "@pulumi/policy";

const everywhere = ["0.0.0.0/0", "::/0"];

const noOpenIngress: ResourceValidation = ({ type, props }, report) => {
  for (const rule of type === "aws:ec2/securityGroup:SecurityGroup" ? (props.ingress ?? []) : []) {
    const sources: string[] = [...(rule.cidrBlocks ?? []), ...(rule.ipv6CidrBlocks ?? [])];
    if (sources.some((source) => everywhere.includes(source))) {
      report("Name the networks that need access.");
    }
  }
};

const recentMysql: ResourceValidation = ({ type, props }, report) => {
  if (type === "aws:rds/instance:Instance" && props.engine === "mysql" && props.engineVersion) {
    const [major = 0, minor = 0] = String(props.engineVersion).split(".").map(Number);
    if (major < 5 || (major === 5 && minor < 7)) {
      report(`This one has ${props.engineVersion}.`);
    }
  }
};

new PolicyPack("my-policies", {
  enforcementLevel: "mandatory",
  policies: [
    { name: "no-open-ingress", description: "No ingress may be open to the internet.", validateResource: noOpenIngress },
    { name: "mysql-5.7-or-later", description: "MySQL must be 5.7 or later.", validateResource: recentMysql },
  ],
});
