// Joins config that was too large for one variable. It stays out of the real variables, or no child could be started.
let config = "";
for (let number = 0; process.env[`PURLIN_CONFIG_${number}`]; number++) config += process.env[`PURLIN_CONFIG_${number}`];
process.env = new Proxy(process.env, {
  get: (variables, name) => (name === "PULUMI_CONFIG" ? config : variables[name]),
  set(variables, name, value) {
    if (name === "PULUMI_CONFIG") config = value;
    else variables[name] = value;
    return true;
  },
  // A copy of the variables is meant for a child.
  ownKeys: (variables) => Reflect.ownKeys(variables).filter((name) => name !== "PULUMI_CONFIG"),
});
