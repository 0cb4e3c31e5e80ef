# /etc/driftwarden/config.yaml. The user `driftwarden` must be able to read the inputs, which cannot be in /home or /tmp.
reference: /etc/driftwarden/reference.jsonl
source:
  files: [/var/log/classifier/*.jsonl]

# The unit lets the daemon write nowhere else.
state_dir: /var/lib/driftwarden/state
bundle_dir: /var/lib/driftwarden/bundles
