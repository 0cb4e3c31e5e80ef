reference: /opt/driftwarden/examples/reference.jsonl
archive:
  phones: /opt/driftwarden/examples/phones.jsonl
  groceries: /opt/driftwarden/examples/groceries.jsonl
source:
  kafka: {bootstrap_servers: ["kafka:9092"], topics: [reviews], group_id: driftwarden}
window: {size: 100}
decision: {retrain_cost: 7500} # high enough for the alert to fire before the retrain mends the loss
http: {listen: "0.0.0.0:9464", token: {env: DRIFTWARDEN_TOKEN}}
state_dir: /var/lib/driftwarden/state
bundle_dir: /var/lib/driftwarden/bundles
