import * as pulumi from "@pulumi/pulumi";

// The built-in package has no SDK. An output is declared by passing undefined for it.

class Directory extends pulumi.CustomResource {
  declare readonly path: pulumi.Output<string>;

  constructor(name: string, args: { path: pulumi.Input<string> }) {
    super("purlin:fs:Directory", name, args);
  }
}

interface FileArgs {
  path: pulumi.Input<string>;
  content: pulumi.Input<string>;
}

class File extends pulumi.CustomResource {
  declare readonly path: pulumi.Output<string>;
  declare readonly sha256: pulumi.Output<string>;

  constructor(name: string, args: FileArgs, opts?: pulumi.CustomResourceOptions) {
    super("purlin:fs:File", name, { ...args, sha256: undefined }, opts);
  }
}

class Password extends pulumi.CustomResource {
  declare readonly result: pulumi.Output<string>;

  constructor(name: string, args: { length: number }) {
    super("purlin:random:Password", name, { ...args, result: undefined });
  }
}

const config = new pulumi.Config();
const site = new Directory("site", { path: "out" });
const index = new File("page", {
  path: pulumi.interpolate`${site.path}/index.html`,
  content: `<h1>${config.require("title")}</h1>`,
});
new File(
  "settings",
  {
    path: pulumi.interpolate`${site.path}/settings.env`,
    content: pulumi.interpolate`API_TOKEN=${config.requireSecret("apiToken")}`,
  },
  { dependsOn: [index] },
);
const admin = new Password("admin", { length: 24 });

export const page: pulumi.Output<string> = index.path;
export const checksum: pulumi.Output<string> = index.sha256;
export const adminPassword: pulumi.Output<string> = admin.result;
