# filterd with Postfix, Prometheus and Grafana. docs/containers.md says what to put in .env.
name: filterd

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  filterd:
    <<: *confined
    build: {context: ., dockerfile: Containerfile, target: filterd}
    init: true
    read_only: true
    stop_grace_period: 40s # mail under way gets 35
    networks: [mail, monitoring]
    ports: ["127.0.0.1:11380:11380"]
    tmpfs: [/tmp]
    volumes:
      - state:/var/lib/filterd
      - ./config/container/filterd.yaml:/etc/filterd/filterd.yaml:ro

  # Postfix's master process must be root. The processes that talk to the network are not.
  postfix:
    build: {context: ., dockerfile: Containerfile, target: postfix}
    restart: unless-stopped
    init: true
    depends_on:
      filterd: {condition: service_healthy}
    environment:
      MAIL_HOST: ${MAIL_HOST:?set it to this server's name, such as mx.example.com}
      MAIL_DOMAINS: ${MAIL_DOMAINS:?set it to the domains that you take mail for}
      MAILBOXES: ${MAILBOXES:?set it to where mail goes next, such as lmtp:inet:dovecot:24}
    networks: [mail]
    ports: ["25:25"]
    volumes:
      - queue:/var/spool/postfix

  prometheus:
    <<: *confined
    image: prom/prometheus:v2.53.3
    networks: [monitoring]
    volumes:
      - metrics:/prometheus
      - ./config/container/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./config/prometheus/filterd-alerts.yml:/etc/prometheus/filterd-alerts.yml:ro

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana's admin}
    networks: [monitoring]
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./config/container/datasource.yaml:/etc/grafana/provisioning/datasources/filterd.yaml:ro
      - ./config/grafana/provisioning/dashboards/filterd.yaml:/etc/grafana/provisioning/dashboards/filterd.yaml:ro
      - ./config/grafana/filterd.json:/var/lib/grafana/dashboards/filterd/filterd.json:ro

networks:
  mail: # Dovecot joins this one, as filterd_mail
  monitoring:

volumes:
  state:
  queue:
  metrics:
  grafana:
