// Spares the program work whose result purlin does not use. An SDK that is laid out otherwise is left as it is.
const { inSdk, intercept } = require("./loading.cjs");

module.exports = ({ debug }) => {
  // The SDK sends several messages for each resource, one after another.
  if (!debug) replace(/^(\.\.?\/)+log$/, "debug", () => Promise.resolve());
  // Finding where each resource is declared parses the source map of every file on the stack.
  replace(/\/stackTrace$/, "getStackTrace", () => []);
  // Only `--tracing` uses these, and purlin does not pass it.
  const isExporter = (request) => /^@opentelemetry\/(?!api$|semantic)/.test(request);
  intercept((request, from) => isExporter(request) && inSdk(from) === "cmd/run/tracing.js", () => ({}));
};

function replace(requests, name, value) {
  intercept(
    (request, from) => requests.test(request) && inSdk(from),
    (usual) => {
      const loaded = usual();
      if (loaded[name]) loaded[name] = value;
      return loaded;
    },
  );
}
