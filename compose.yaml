# nginx, replicas, and the database that they share: docker compose up --build --scale locator=4
x-hardened: &hardened
  read_only: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates by itself

services:
  proxy:
    <<: *hardened
    image: nginxinc/nginx-unprivileged:1.31-alpine
    ports: ["${PORT:-8000}:8080"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]
    tmpfs: ["/tmp:size=384m,mode=1777"] # large uploads wait here, in memory and not on disk
    mem_limit: 512m
    stop_grace_period: 35s
    depends_on:
      locator: { condition: service_healthy }

  locator:
    <<: *hardened
    build: .
    init: true
    env_file: [{ path: .env, required: false }] # for any other setting
    environment:
      PLATE_LOCATOR_API_KEYS: ${PLATE_LOCATOR_API_KEYS:?set it to one or more keys, such as the output of openssl rand -hex 12}
      PLATE_LOCATOR_ADMIN_KEYS: ${PLATE_LOCATOR_ADMIN_KEYS:-}
      PLATE_LOCATOR_DATABASE_URL: ${PLATE_LOCATOR_DATABASE_URL:-postgresql://site@/site?host=/run/postgresql}
      PLATE_LOCATOR_PRESET: ${PLATE_LOCATOR_PRESET:-}
      PLATE_LOCATOR_MIN_SCORE: ${PLATE_LOCATOR_MIN_SCORE:-}
      PLATE_LOCATOR_READ: ${PLATE_LOCATOR_READ:-}
      PLATE_LOCATOR_REGIONS: ${PLATE_LOCATOR_REGIONS:-}
      PLATE_LOCATOR_WEBHOOK_URL: ${PLATE_LOCATOR_WEBHOOK_URL:-}
      PLATE_LOCATOR_WEBHOOK_SECRET: ${PLATE_LOCATOR_WEBHOOK_SECRET:-}
      PLATE_LOCATOR_MQTT_URL: ${PLATE_LOCATOR_MQTT_URL:-}
      # Docker's address pools. No port is published here, so what comes from them is nginx.
      PLATE_LOCATOR_PROXY_NETWORKS: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
      PLATE_LOCATOR_TRUSTED_NETWORKS: ${PLATE_LOCATOR_TRUSTED_NETWORKS:-}
      PLATE_LOCATOR_PROFILES: /profiles
    volumes: ["./profiles:/profiles:ro", "socket:/run/postgresql", "unstored:/data"]
    cpus: ${CPUS_PER_REPLICA:-1} # the number of workers follows this
    mem_limit: 3g # room for one 200-megapixel photo
    stop_grace_period: 100s
    depends_on:
      database: { condition: service_healthy }

  # It has no network, and so needs no password: only the replicas have its socket.
  database:
    <<: *hardened
    image: postgres:17-alpine # another major version cannot open the files in `record`
    user: postgres
    network_mode: none
    environment:
      POSTGRES_USER: site
      POSTGRES_HOST_AUTH_METHOD: trust
    command: [postgres, -c, max_connections=400] # a replica opens up to 18
    volumes: ["record:/var/lib/postgresql/data", "socket:/var/run/postgresql"]
    tmpfs: ["/tmp"]
    shm_size: 256m
    mem_limit: 2g
    stop_grace_period: 60s
    healthcheck: # by TCP, which the server that first makes the database does not listen on
      test: [CMD, pg_isready, --host=127.0.0.1, --username=site]
      interval: 2s
      retries: 60

volumes:
  record:
  socket:
  unstored: # what pulled cameras see while the database is away
