// The conformance suite has no option for a token, so this adds one to each request that it makes.
import { subscribe } from "node:diagnostics_channel";

const bearer = `Bearer ${process.env.TOKEN}`;
subscribe("undici:request:create", ({ request }) => request.addHeader("Authorization", bearer));
subscribe("http.client.request.created", ({ request }) => request.setHeader("Authorization", bearer));
