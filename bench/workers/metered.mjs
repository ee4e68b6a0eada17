// The built Worker, with routes to fire its cron, to run bare SQL in its D1 and to add up what D1 would bill.
import waybill from "../../dist/worker.js";

export * from "../../dist/worker.js";

/** Null while nothing is metered, and then the Worker has the binding itself. */
let bill = null;

function charge(answer) {
  if (bill) {
    bill.read += answer.meta.rows_read;
    bill.written += answer.meta.rows_written;
  }
  return answer;
}

/**
 * `first` and `raw` give no `meta`. A read is run once more for it. A write cannot be, so the columns that it returns
 * are taken from `all`.
 */
function meteredStatement(statement, query) {
  const metering = (method, fromRows) => async (argument) => {
    const { results } = charge(await statement.all());
    return /^\s*select\b/i.test(query) ? statement[method](argument) : fromRows(results, argument);
  };
  return {
    statement,
    bind: (...values) => meteredStatement(statement.bind(...values), query),
    all: () => statement.all().then(charge),
    run: () => statement.run().then(charge),
    first: metering("first", ([row], column) => (column ? row?.[column] : row) ?? null),
    raw: metering("raw", (rows) => rows.map(Object.values)),
  };
}

const metered = (db) => ({
  prepare: (query) => meteredStatement(db.prepare(query), query),
  batch: async (statements) => (await db.batch(statements.map(({ statement }) => statement))).map(charge),
});

const ROUTES = {
  "/bench/meter/start"() {
    bill = { read: 0, written: 0 };
  },
  "/bench/meter/stop"() {
    const total = bill;
    bill = null;
    return total;
  },
  "/bench/tick": (_, env, context) => waybill.scheduled({ scheduledTime: Date.now() }, env, context),
  "/bench/batch": (body, { DB }) => DB.batch(JSON.parse(body).map((query) => DB.prepare(query))),
  async "/bench/sql"(body, { DB }, _, parameters) {
    const statement = DB.prepare(parameters.get("query"));
    return (await (body ? statement.bind(body) : statement).all()).results;
  },
};

export default {
  async fetch(request, bindings, context) {
    const env = bill ? { ...bindings, DB: metered(bindings.DB) } : bindings;
    const { pathname, searchParams } = new URL(request.url);
    const route = ROUTES[pathname];
    if (!route) return waybill.fetch(request, env, context);
    return Response.json((await route(await request.text(), env, context, searchParams)) ?? null);
  },
};
