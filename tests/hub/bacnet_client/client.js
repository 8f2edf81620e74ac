// usage: node client.js OWN_PORT DEVICE_ADDRESS
// Each line in is [method, ...arguments]. Each line out is its answer, or something the device sent.
const Client = require("@bacnet-js/client").default;
const readline = require("readline");

const [port, address] = process.argv.slice(2);
const client = new Client({ port: Number(port), interface: "127.0.0.1", apduTimeout: 20000 });
const say = (message) => console.log(JSON.stringify(message));

client.on("iAm", ({ payload }) => say({ found: payload.deviceId }));
client.on("covNotifyUnconfirmed", ({ payload }) => say({ notice: payload }));
client.on("covNotify", ({ payload, service, invokeId }) => {
  client.simpleAckResponse({ address }, service, invokeId);
  say({ notice: payload });
});
readline
  .createInterface({ input: process.stdin })
  .on("line", async (line) => {
    const [method, ...words] = JSON.parse(line);
    try {
      say({ answer: (await client[method]({ address }, ...words)) ?? null });
    } catch (error) {
      say({ answer: { error: error.message } });
    }
  })
  .on("close", () => process.exit());
