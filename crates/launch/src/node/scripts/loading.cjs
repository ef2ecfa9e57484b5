// The one place where purlin steps into `require`. The SDK reads its settings as it loads, so it is patched only then.
const Module = require("node:module");

const load = Module._load;
const interceptors = [];

Module._load = function (request, parent, ...rest) {
  const usual = (other = request) => load.call(this, other, parent, ...rest);
  const from = (parent?.filename ?? "").replaceAll("\\", "/");
  const interceptor = interceptors.find(({ applies }) => applies(request, from));
  return interceptor ? interceptor.provide(usual, parent, request) : usual();
};

// `provide` gives the module for each request that `applies` accepts. Its first argument loads one as usual.
exports.intercept = (applies, provide) => interceptors.push({ applies, provide });

// The rest of the path of one of the SDK's own files.
exports.inSdk = (path) => path.match(/\/@pulumi\/pulumi\/(?!.*node_modules\/)(.*)/)?.[1];
