# A fleet on one host: see docs/fleet.md. Only the API has a login, and nothing has TLS, so the ports stay on loopback.
name: orchard

x-password: &password ${ORCH_DB_PASSWORD:-orchard}
x-admin-tools: &admin-tools temporalio/admin-tools:1.31.0

services:
  postgres:
    image: postgres:16.11
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: orchard
      POSTGRES_PASSWORD: *password
      POSTGRES_DB: orchard
    ports:
      - 127.0.0.1:${ORCH_DB_PORT:-5432}:5432
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, as the server that the image runs during set-up has only a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, orchard]
      interval: 3s
      retries: 40

  schema:
    image: *admin-tools
    entrypoint: [sh, /compose/schema.sh]
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: orchard
      SQL_PASSWORD: *password
    volumes:
      - ./compose:/compose:ro
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: orchard
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /compose/temporal.yaml
    ports:
      - 127.0.0.1:${ORCH_TEMPORAL_PORT:-7233}:7233
    volumes:
      - ./compose:/compose:ro
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 3s
      retries: 40
    depends_on:
      schema: { condition: service_completed_successfully }

  namespace:
    image: *admin-tools
    entrypoint: [sh, /compose/namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
    volumes:
      - ./compose:/compose:ro
    depends_on:
      temporal: { condition: service_healthy }

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_CSRF_COOKIE_INSECURE: "true" # plain HTTP
      TEMPORAL_DISABLE_NEWS_FETCH: "true"
    ports:
      - 127.0.0.1:${ORCH_UI_PORT:-8233}:8080
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
      interval: 5s
      retries: 20
    depends_on:
      namespace: { condition: service_completed_successfully }

  worker:
    build: .
    restart: unless-stopped
    init: true # reaps what a program's commands leave behind
    command: [worker, --agents, examples, --listen, "0.0.0.0:9464", --drain, 30s]
    stop_grace_period: 40s # longer than the drain
    deploy:
      replicas: 2
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      ORCH_STORE: postgres://orchard@postgres:5432/orchard?sslmode=disable
      PGPASSWORD: *password
      # Each is passed on if it is set.
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
      GROQ_API_KEY:
      TOGETHER_API_KEY:
      OPENROUTER_API_KEY:
      GEMINI_API_KEY:
      AZURE_OPENAI_API_KEY:
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9464/readyz"]
      interval: 5s
      retries: 20
    depends_on:
      postgres: { condition: service_healthy }
      namespace: { condition: service_completed_successfully }

  api:
    build: .
    restart: unless-stopped
    command: [api, --listen, "0.0.0.0:8420"]
    stop_grace_period: 15s # longer than its 10 s for requests in flight
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      ORCH_STORE: postgres://orchard@postgres:5432/orchard?sslmode=disable
      PGPASSWORD: *password
    ports:
      - 127.0.0.1:${ORCH_API_PORT:-8420}:8420
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8420/v1/health"]
      interval: 5s
      retries: 20
    depends_on:
      postgres: { condition: service_healthy }
      namespace: { condition: service_completed_successfully }

volumes:
  postgres:
