# What compose.yaml runs. Redis's address comes from DUEQ_REDIS.
queues:
  default:
    # Put your own kinds and command here. Jobs of other kinds wait for a worker that has them.
    kind: example.echo
    exec: echo "running $DUEQ_JOB_KIND $DUEQ_JOB_KEY"
serve:
  listen: :8080
  tokens:
    admin: {roles: [operate], secret: "${DUEQ_TOKEN}"}
