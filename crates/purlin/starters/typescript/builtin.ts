// Types for two of purlin's built-in resources. `purlin schema purlin` lists the rest.

import * as pulumi from "@pulumi/pulumi";

export interface PasswordArgs {
  length: pulumi.Input<number>;
}

/** A random password, which stays the same from one deployment to the next. */
export class Password extends pulumi.CustomResource {
  declare readonly result: pulumi.Output<string>;

  constructor(name: string, args: PasswordArgs, opts?: pulumi.CustomResourceOptions) {
    // An output is declared by giving it no value.
    super("purlin:random:Password", name, { ...args, result: undefined }, opts);
  }
}

export interface FileArgs {
  path: pulumi.Input<string>;
  content: pulumi.Input<string>;
}

/** A file on the machine that runs purlin. */
export class File extends pulumi.CustomResource {
  declare readonly path: pulumi.Output<string>;
  declare readonly sha256: pulumi.Output<string>;

  constructor(name: string, args: FileArgs, opts?: pulumi.CustomResourceOptions) {
    super("purlin:fs:File", name, { ...args, sha256: undefined }, opts);
  }
}
