//! Commands and flags, JSON keys, HTTP routes, metrics and MCP tools.

use serde_json::{Value, json};
use sitrep_proto::{json, v1::*};
use sitrep_tests::machine::Machine;

use super::{Facts, keeps};
use crate::{
    commands::up,
    mcp::{Server, decision, progress, registration, report},
};

/// Each key's path, and the type of each value that is not null.
fn add_shape(path: &str, value: &Value, facts: &mut Facts) {
    let kind = match value {
        Value::Null => "",
        Value::Bool(_) => ": boolean",
        Value::Number(_) => ": number",
        Value::String(_) => ": string",
        Value::Array(items) => {
            items.iter().for_each(|item| add_shape(&format!("{path}[]"), item, facts));
            ": array"
        }
        Value::Object(keys) => {
            // The shared shapes are listed once, by their own names.
            let is_shared = |key: &&String| ["session", "host", "event", "descriptor"].contains(&key.as_str());
            for (key, value) in keys {
                let shallow = (is_shared(&key) && value.is_object()).then(|| json!({}));
                add_shape(&format!("{path}.{key}"), shallow.as_ref().unwrap_or(value), facts);
            }
            ": object"
        }
    };
    facts.insert(format!("{path}{kind}"));
    // A null may come to have a value.
    facts.insert(path.to_owned());
}

fn add_shared_shapes(facts: &mut Facts) {
    let mut session = Session { pid: 1, ..Session::default() };
    (session.since, session.started_at) = (Some(Default::default()), Some(Default::default()));
    (session.terminal, session.prompt) = (Some(Terminal::default()), Some(Prompt::default()));
    session.progress = Some(Progress::default());
    let entry = ProgressEntry { progress: Some(Progress::default()), ..ProgressEntry::default() };
    let event = Event { time: session.since, progress: Some(entry), ..Event::default() };
    let output = Some(Output { diff: Some(Diff::default()), ..Output::default() });
    let sources = vec![SourceWord { age_ms: Some(1), ..SourceWord::default() }];
    let change = |subject| WatchResponse { subject: Some(subject), event: Some(event.clone()), ..Default::default() };
    for (name, value) in [
        ("session", json::session(&session)),
        ("host", json::host(&Host { descriptor: Some(Descriptor::default()), ..Host::default() })),
        ("descriptor", json::descriptor(&Descriptor::default())),
        ("event", json::event(&event)),
        ("change", json::change(&change(watch_response::Subject::Session(session.clone())))),
        ("change", json::change(&change(watch_response::Subject::Host(Host::default())))),
        ("outcome", json::outcome(&ActResponse { session: Some(session.clone()), output, ..ActResponse::default() })),
        ("refusal", json::refusal("", "")),
        ("explanation", json::explanation(&session, Some(&Explanation { sources, ..Explanation::default() }))),
    ] {
        add_shape(&format!("json {name}"), &value, facts);
    }
    for number in 1..32 {
        let words = [
            ("state", State::try_from(number).map(State::word)),
            ("liveness", Liveness::try_from(number).map(Liveness::word)),
            ("status", HostStatus::try_from(number).map(HostStatus::word)),
            ("role", Role::try_from(number).map(Role::word)),
            ("type", WatchType::try_from(number).map(WatchType::word)),
        ];
        facts.extend(words.into_iter().filter_map(|(key, word)| Some(format!("word {key} {}", word.ok()?))));
    }
}

/// Read off `--help`, which is what a user has.
fn add_command(desk: &Machine, command: &str, facts: &mut Facts) {
    let help = desk.run(&format!("{command} -h"));
    let section = |heading: &str| {
        let lines = help.lines().skip_while(move |line| !line.starts_with(heading)).skip(1);
        lines.take_while(|line| !line.is_empty()).map(str::to_owned).collect::<Vec<_>>()
    };
    let usage = help.lines().find_map(|line| line.strip_prefix("Usage: ")).unwrap();
    let needed = usage.split(' ').filter(|word| word.starts_with(['<', '-']));
    let needed: Vec<_> = needed.map(|word| if word.starts_with('<') { "_" } else { word }).collect();
    facts.insert(format!("command {command} needs [{}]", needed.join(" ")));
    let arguments = section("Arguments:").into_iter().filter(|line| line.starts_with("  <") || line.starts_with("  ["));
    facts.extend(arguments.zip(1..).map(|(_, place)| format!("command {command} takes argument {place}")));
    for line in section("Options:").iter().filter(|line| line.starts_with("  -") || line.starts_with("      --")) {
        let names = line.trim_start().split("  ").next().unwrap();
        let value = if names.contains('<') { " _" } else { "" };
        let flags = names.split([' ', ',']).filter(|it| it.starts_with('-') && !["-h", "--help"].contains(it));
        facts.extend(flags.map(|flag| format!("command {command} takes {flag}{value}")));
    }
    for line in section("Commands:") {
        if let Some(name) = line[2..].split(' ').next().filter(|name| !["", "help"].contains(name)) {
            add_command(desk, &format!("{command} {name}"), facts);
        }
    }
}

/// A caller may send what it did before, and need send no more.
fn add_schema(path: &str, schema: &Value, facts: &mut Facts) {
    let each = |key: &str| schema[key].as_array().cloned().or(schema.get(key).map(|it| vec![it.clone()]));
    for key in ["type", "enum"] {
        facts.extend(each(key).into_iter().flatten().map(|it| format!("{path} accepts {key} {it}")));
    }
    facts
        .extend(["minLength", "maxLength"].iter().filter_map(|key| Some(format!("{path} {key} {}", schema.get(key)?))));
    if let Some(properties) = schema["properties"].as_object() {
        let required: Facts = each("required").into_iter().flatten().map(|it| it.as_str().unwrap().into()).collect();
        facts.insert(format!("{path} needs [{}]", Vec::from_iter(required).join(" ")));
        properties.iter().for_each(|(name, schema)| add_schema(&format!("{path}.{name}"), schema, facts));
    }
    schema.get("items").into_iter().for_each(|items| add_schema(&format!("{path}[]"), items, facts));
    each("anyOf").iter().flatten().for_each(|choice| add_schema(path, choice, facts));
}

fn add_tools(server: &Server, id: &Value, facts: &mut Facts) {
    for tool in server.listing() {
        add_schema(&format!("tool {}", tool["name"].as_str().unwrap()), &tool["inputSchema"], facts);
    }
    for (tool, input) in [
        ("report_session_status", report(json!({}))),
        ("register_agent_session", registration("codex resume --last")),
        ("notify_session_progress", progress(json!({}))),
        ("get_afk_status", json!({})),
        ("get_user_decision", decision(json!({"timeoutSeconds": 0}))),
        ("get_current_web_app_url", json!({})),
        ("whoami", json!({})),
    ] {
        add_shape(&format!("result {tool}"), &server.call(tool, input), facts);
    }
    let waited = server.call("wait_for_session", json!({"session": id, "states": ["working"]}));
    assert_eq!([&waited["id"], &waited["matched"], &waited["timed_out"]], [id, &json!(true), &json!(false)]);
}

fn add_web(desk: &Machine, id: &str, facts: &mut Facts) {
    for route in include_str!("../../../../hub/src/http/mod.rs").split(".route(").skip(1) {
        let (path, line) = (route.split('"').nth(1).unwrap(), route.lines().next().unwrap());
        let methods = ["get", "post", "delete"].into_iter().filter(|method| line.contains(&format!("{method}(")));
        facts.extend(methods.map(|method| format!("route {path} {method}")));
    }
    let login = desk.json("web --api-token");
    let curl = |path: &str, more: &str| {
        let (token, url) = (login["token"].as_str().unwrap(), login["url"].as_str().unwrap().trim_end_matches('/'));
        desk.run(&format!("curl -qsS --noproxy '*' -H 'Authorization: Bearer {token}' {more} {url}{path}"))
    };
    let fetch = |path: &str, more: &str| serde_json::from_str::<Value>(&curl(path, more)).unwrap();
    add_shape("route /api/v1/me", &fetch("/api/v1/me", ""), facts);
    for (route, command) in [("sessions", "ls"), ("hosts", "hosts"), ("events", "history")] {
        let keys = |list: Value| list[0].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        assert_eq!(keys(fetch(&format!("/api/v1/{route}"), "")), keys(desk.json(command)));
    }
    let body = json!({"id": "1", "lines": 1, "text": "a", "prompt_id": "a", "choice": 1, "is_text": false, "confirmed": false, "duration_ms": 0});
    for action in ["ack", "mute", "peek", "send", "answer", "interrupt", "stop", "resume"] {
        let reply = fetch(&format!("/api/v1/sessions/{id}/{action}"), &format!("-d '{body}'"));
        assert!(reply["error"] != "not_found" && reply["error"] != "malformed", "{action}: {reply}");
    }
    let metrics = curl("/metrics", "");
    facts.extend(metrics.lines().filter_map(|line| Some(format!("metric {}", line.strip_prefix("# TYPE ")?))));
}

#[test]
fn what_scripts_use_only_grows() {
    let ((desk, _up), mut facts) = (up(""), Facts::new());
    add_shared_shapes(&mut facts);
    add_command(&desk, "sitrep", &mut facts);
    let (server, id) = Server::in_session(&desk);
    add_tools(&server, &id, &mut facts);
    add_web(&desk, id.as_str().unwrap(), &mut facts);
    for command in [
        "whoami",
        "token",
        "web",
        "web --list",
        "away",
        "backup b",
        "setup --print --harness pi",
        "classify --harness pi /dev/null",
    ] {
        add_shape(&format!("output `{command}`"), &desk.json(command), &mut facts);
    }
    for (command, shape) in [("ls", "session"), ("hosts", "host"), ("history", "event")] {
        let keys = desk.list(command)[0].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        let listed = facts.iter().filter_map(|fact| fact.strip_prefix(&format!("json {shape}.")));
        let lacking: Vec<_> =
            listed.filter(|key| !key.contains(['.', ':', '[']) && !keys.iter().any(|it| it == key)).collect();
        assert!(lacking.is_empty(), "{command} lacks {lacking:?}");
    }
    keeps("interface.txt", &facts);
}
