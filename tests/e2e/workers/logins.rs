//! TLS, API keys and client certificates, and keeping them from confined code.

use super::fleet::{Fleet, Process, free_port, until_listening};
use crate::world::{World, has, lacks};

const CERTIFICATES: &str = r#"
    mkdir ../tls && cd ../tls
    new='req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl $new -x509 -subj /CN=ca -keyout ca.key -out ca.crt
    echo subjectAltName=IP:127.0.0.1 > names
    for name in server client; do
        openssl $new -subj /CN=$name -keyout $name.key |
            openssl x509 -req -CA ca.crt -CAkey ca.key -CAcreateserial -extfile names -out $name.crt
    done"#;

/// From now on the server is reached through a gateway that demands a `key`, a `certificate` or nothing.
fn behind_gateway(fleet: &mut Fleet, demanded: &str) -> Process {
    let (tls, port) = (fleet.root.join("tls"), free_port());
    if !tls.exists() {
        fleet.sh(CERTIFICATES);
        fleet.write("../tls/gateway.cjs", include_str!("gateway.cjs"));
    }
    let mut command = fleet.command("node");
    command.current_dir(&tls).arg("gateway.cjs");
    command.args([&port.to_string(), &fleet.port.to_string(), demanded]);
    let gateway = fleet.logged(command, "gateway.log");
    until_listening(port);
    fleet.env.remove("RALPH_NO_LOGIN");
    fleet.set("TEMPORAL_ADDRESS", format!("127.0.0.1:{port}"));
    fleet.set(
        "TEMPORAL_TLS_SERVER_CA_CERT_PATH",
        tls.join("ca.crt").display(),
    );
    gateway
}

#[test]
fn a_server_must_demand_a_login_and_not_only_take_one() {
    let mut fleet = Fleet::around(World::shell("- [ ] T1 Build apple\n"));
    let refuses = |fleet: &Fleet, cause| {
        for command in ["exec", "worker --repo ../hub.git"] {
            fleet.ralph(command).exits(2).says(cause);
        }
    };
    fleet.env.remove("RALPH_NO_LOGIN");
    refuses(&fleet, "pass `--no-login`");
    let _open = behind_gateway(&mut fleet, "nothing");
    fleet.set("TEMPORAL_API_KEY", "wrong-key-123");
    refuses(&fleet, "lets anybody in");
    let _closed = behind_gateway(&mut fleet, "key");
    refuses(&fleet, "refused: no such key");

    fleet.set("TEMPORAL_API_KEY", "right-key-123");
    fleet.agent(r#"env > "$WORLD/agents-env"; honest"#);
    let _worker = fleet.worker("ash");
    fleet
        .ralph("exec --detach --check 'env; sh test.sh'")
        .exits(0);
    fleet.ralph("wait").exits(0);
    lacks(&fleet.noted("agents-env"), "right-key");
    lacks(
        &fleet.ralph("logs --task T1").says("RALPH_SLOT=").text,
        "TEMPORAL_",
    );
    assert_eq!(fleet.files_that_hold("right-key-123"), "");
}

#[test]
fn a_client_certificate_from_temporals_file_is_hidden_even_in_a_folder_that_is_shown() {
    let mut fleet = Fleet::around(World::shell("- [ ] T1 Build apple\n"));
    let _gateway = behind_gateway(&mut fleet, "certificate");
    fleet.ralph("exec").exits(2).says("cannot be reached");

    let tls = fleet.root.join("tls").display().to_string();
    fleet.write(
        "../tls/temporal.toml",
        &format!(
            "[profile.default.tls]\nclient_cert_path = '{tls}/client.crt'\nclient_key_path = '{tls}/client.key'\n"
        ),
    );
    fleet.set("TEMPORAL_CONFIG_FILE", format!("{tls}/temporal.toml"));
    fleet.configure(&format!("read = ['{tls}']"));
    let _worker = fleet.worker("ash");
    let check = format!("cat {tls}/client.crt {tls}/client.key {tls}/temporal.toml; sh test.sh");
    fleet.ralph(&format!("exec --check '{check}'")).exits(0);
    let log = fleet.ralph("logs --task T1").text;
    has(&log, "BEGIN CERTIFICATE");
    lacks(&log, "PRIVATE KEY");
    lacks(&log, "client_key_path");
}
