// Exporting a component is all that a Node package has to do.

import * as pulumi from "@pulumi/pulumi";

class Thing extends pulumi.CustomResource {
  declare readonly value: pulumi.Output<string>;

  constructor(name: string, value: pulumi.Input<string>, parent: pulumi.Resource) {
    super("lab:index:Thing", name, { value }, { parent });
  }
}

export interface GreetingArgs {
  who: pulumi.Input<string>;
}

export class Greeting extends pulumi.ComponentResource {
  readonly text: pulumi.Output<string>;

  constructor(name: string, args: GreetingArgs, opts?: pulumi.ComponentResourceOptions) {
    super("greeter:index:Greeting", name, args, opts);
    this.text = new Thing(`${name}-card`, pulumi.interpolate`hello ${args.who}`, this).value;
    this.registerOutputs({ text: this.text });
  }
}
