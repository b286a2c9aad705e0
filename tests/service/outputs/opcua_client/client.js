// Takes a JSON order on each line of stdin. Its answers begin with "@", since the library prints too.
const readline = require("readline");
const ua = require("node-opcua-client");
const { OPCUACertificateManager } = require("node-opcua-certificate-manager");

const certificates = new OPCUACertificateManager({
  rootFolder: process.argv[2],
  automaticallyAcceptUnknownCertificate: true,
});
const notified = [];
let client, session;

const plain = ({ value, statusCode, sourceTimestamp }) => ({
  value: value.value,
  status: statusCode.name,
  at: sourceTimestamp,
});

const orders = {
  async connect({ url, encrypted, userName, password }) {
    await client?.disconnect();
    client = ua.OPCUAClient.create({
      clientCertificateManager: certificates,
      endpointMustExist: false,
      connectionStrategy: { maxRetry: 0 },
      ...(encrypted && { securityMode: "SignAndEncrypt", securityPolicy: "Basic256Sha256" }),
    });
    await client.connect(url);
    session = await client.createSession(
      userName ? { type: ua.UserTokenType.UserName, userName, password } : undefined,
    );
    return "connected";
  },
  read: async ({ ids }) =>
    (await session.read(ids.map((nodeId) => ({ nodeId, attributeId: ua.AttributeIds.Value })))).map(plain),
  browse: async ({ id }) => (await session.browse(id)).references.map((each) => each.browseName.name),
  async write({ id, value }) {
    return (
      await session.write({
        nodeId: id,
        attributeId: ua.AttributeIds.Value,
        value: { value: { dataType: "Double", value } },
      })
    ).name;
  },
  async watch({ id, deadband }) {
    const subscription = await session.createSubscription2({
      requestedPublishingInterval: 20,
      publishingEnabled: true,
      requestedLifetimeCount: 10000,
    });
    const filter =
      deadband &&
      new ua.DataChangeFilter({
        trigger: "StatusValue",
        deadbandType: ua.DeadbandType.Absolute,
        deadbandValue: deadband,
      });
    const item = await subscription.monitor(
      { nodeId: id, attributeId: ua.AttributeIds.Value },
      { queueSize: 100, filter },
      ua.TimestampsToReturn.Both,
    );
    item.on("changed", (data) => notified.push({ id, ...plain(data) }));
    return "watching";
  },
  notified: async () => notified,
};

(async () => {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { order, ...details } = JSON.parse(line);
    const answer = await orders[order](details).catch((error) => `refused: ${error.message}`);
    process.stdout.write(`\n@${JSON.stringify(answer)}\n`);
  }
  process.exit();
})();
