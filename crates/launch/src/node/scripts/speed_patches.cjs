// Spares the program work whose result purlin does not use. An SDK that is laid out otherwise is left as it is.
const { inSdk, intercept } = require("./loading.cjs");

module.exports = ({ debug }) => {
  // The SDK sends several messages for each resource, one after another.
  if (!debug) replace(/^(\.\.?\/)+log$/, "debug", () => () => Promise.resolve());
  // Finding where each resource is declared parses the source map of every file on the stack.
  replace(/\/stackTrace$/, "getStackTrace", () => () => []);
  if (!process.env.PULUMI_DEBUG_PROMISE_LEAKS) replace(/\/debuggable$/, "debuggablePromise", withoutStack);
  // Only the serialiser of callbacks needs V8's debugger, which slows the loading of every module.
  const isEarly = (request, from) => request.endsWith("/v8Hooks") && inSdk(from) === "cmd/run/index.js";
  intercept(isEarly, () => ({ isInitializedAsync: () => Promise.resolve() }));
  replace(/^\.\/v8Hooks$/, "getScriptUrl", () => scriptUrl);
  // Only `--tracing` uses these, and purlin does not pass it.
  const isExporter = (request) => /^@opentelemetry\/(?!api$|semantic)/.test(request);
  intercept(
    (request, from) => isExporter(request) && inSdk(from) === "cmd/run/tracing.js",
    () => ({}),
  );
};

// `change` makes the new function from the SDK's own.
function replace(requests, name, change) {
  const changed = new WeakSet();
  intercept(
    (request, from) => requests.test(request) && inSdk(from),
    (usual) => {
      const loaded = usual();
      if (loaded[name] && !changed.has(loaded)) loaded[name] = change(loaded[name]);
      changed.add(loaded);
      return loaded;
    },
  );
}

function withoutStack(usual) {
  return (...parameters) => {
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    try {
      return usual(...parameters);
    } finally {
      Error.stackTraceLimit = stackTraceLimit;
    }
  };
}

const scriptUrls = new Map();

// A debugger that starts is told of all the scripts that there are.
function scriptUrl(id) {
  if (!scriptUrls.has(id)) {
    const session = new (require("node:inspector").Session)();
    session.connect();
    session.on("Debugger.scriptParsed", ({ params }) => scriptUrls.set(params.scriptId, params.url));
    session.post("Debugger.enable");
    session.disconnect();
  }
  return scriptUrls.get(id);
}
