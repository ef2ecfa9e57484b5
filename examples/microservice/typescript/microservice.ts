// The package's SDK. It only names types and properties, after ../component/schema.json.

import * as pulumi from "@pulumi/pulumi";

const TYPE = "microservice:index:Service";

export interface ServiceArgs {
  command: pulumi.Input<string>;
  port: pulumi.Input<number>;
  environment?: Record<string, pulumi.Input<string>>;
}

export class Service extends pulumi.ComponentResource {
  declare readonly url: pulumi.Output<string>;
  declare readonly token: pulumi.Output<string>;
  declare readonly startScript: pulumi.Output<string>;

  constructor(name: string, args: ServiceArgs, opts?: pulumi.ComponentResourceOptions) {
    const outputs = { url: undefined, token: undefined, startScript: undefined };
    const remote = true;
    super(TYPE, name, { ...args, ...outputs }, opts, remote);
  }

  /** The lines that a client of this service needs in its own settings. */
  clientSettings(prefix: pulumi.Input<string>): pulumi.Output<string> {
    const result = pulumi.runtime.call<{ text: string }>(`${TYPE}/clientSettings`, { __self__: this, prefix }, this);
    return result.text;
  }
}
