// An OpenID provider that takes anyone's word for who they are. Arguments: its port, and purlin's URL.

import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "../../.tools/oidc/node_modules/oidc-provider/lib/index.js";

const [port, purlin] = process.argv.slice(2);
const groups = { dana: ["developers"], riley: ["reviewers", "developers"], ada: ["operators"] };

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "purlin", client_secret: "s3cr3t-of-client", redirect_uris: [`${purlin}/sign-in/callback`] }],
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  pkce: { required: () => true },
  // Its own pages load a font from elsewhere.
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@example.com`, email_verified: sub !== "unverified", groups: groups[sub] }),
  }),
});
const answer = provider.callback();

async function interact(request, response) {
  if (request.method === "GET") {
    response.setHeader("content-type", "text/html");
    return response.end('<form method="post"><label>Account<input name="account"></label></form>');
  }
  const accountId = new URLSearchParams(await text(request)).get("account");
  const grant = new provider.Grant({ accountId, clientId: "purlin" });
  grant.addOIDCScope("openid email profile");
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

createServer((request, response) => (request.url.startsWith("/interaction/") ? interact : answer)(request, response)).listen(
  port,
  "127.0.0.1",
);
