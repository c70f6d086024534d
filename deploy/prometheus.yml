# Scrapes a hub on the same machine. Make the token with:
#   sitrep web --api-token --read-only --label prometheus > sitrep.token
rule_files:
  - sitrep.rules.yml

scrape_configs:
  - job_name: sitrep
    authorization:
      credentials_file: sitrep.token
    static_configs:
      - targets: ["127.0.0.1:7118"]
