//! The OpenAPI description matches what is served.

use serde_json::Value;

use crate::support::{Feed, Job};

/// Whether `value` has every required field of `schema`, and no field that it does not describe.
fn fits(description: &Value, schema: &Value, value: &Value) -> bool {
    let fits = |schema, value| fits(description, schema, value);
    let list = |name: &str| schema[name].as_array().into_iter().flatten();
    if schema.get("$ref").is_some() {
        return fits(resolved(description, schema), value);
    }
    if schema.get("anyOf").is_some() {
        return list("anyOf").any(|option| fits(option, value));
    }
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let is_kind = |named: &Value| named == kind || named == "integer" && value.is_i64();
    let has_right_parts = match (value, schema.get("items"), schema.get("properties")) {
        (Value::Array(items), Some(item), _) => items.iter().all(|value| fits(item, value)),
        (Value::Object(fields), _, Some(known)) => {
            fields.iter().all(|(name, value)| known.get(name).is_some_and(|field| fits(field, value)))
                && list("required").all(|name| fields.contains_key(name.as_str().unwrap()))
        }
        _ => true,
    };
    has_right_parts
        && (schema.get("type").is_none_or(is_kind) || list("type").any(is_kind))
        && (schema.get("enum").is_none() || list("enum").any(|option| option == value))
}

fn resolved<'a>(description: &'a Value, item: &'a Value) -> &'a Value {
    item["$ref"].as_str().map_or(item, |path| description.pointer(&path[1..]).unwrap())
}

/// Four weeks of a log with events, a property and an amount. On the last day most users stay away.
fn shop() -> Job {
    let job = Job::from_text(
        "name = 'app'\nsince = '2025-01-01'\n[history]\nurl = 'history'\n\
         [metrics.custom]\nspent = { users = 'active', sum = 'revenue' }",
    );
    let mut log = "user,time,event,plan,revenue\n".to_owned();
    for (day, user) in itertools::iproduct!(1..=29, 0..200).filter(|(day, user)| *day < 29 || *user < 40) {
        let (event, revenue) = if user % 3 == 0 { ("visit", "") } else { ("purchase", "2.50") };
        log += &format!("{user},2025-01-{day:02},{event},{},{revenue}\n", ["free", "pro"][user % 2]);
    }
    let columns = ["--event", "event", "--property", "plan", "--amount", "revenue"];
    job.command("import", &[&job.file("log.csv", log)]).args(&columns).run().success();
    job.run_through("2025-01-29").success();
    job
}

#[test]
fn every_parameter_is_taken_and_every_field_is_described() {
    let job = shop();
    let feed = Feed::serve(&job);
    let description = feed.get("/openapi.json").ok().json();
    let questions = [
        ("/figures", "from=2025-01-28"),
        ("/figures", "period=week&cohort=first(purchase)&return=purchase&sum=revenue&describe=true"),
        ("/query", "set=purchase&of=active&sum=revenue&by=plan&against=free"),
        ("/query", "set=new&describe=true"),
        ("/funnel", "step=new&step=purchase&within=1&from=2025-01-01"),
        ("/drivers", "target=active[7]"),
        ("/changes", "date=2025-01-29"),
    ];
    // The routes of check-ins need Redis, and have tests of their own.
    let is_of_check_ins = |route: &str| route.contains("/users") || route.ends_with("/presence");
    let routes = description["paths"].as_object().unwrap().iter().filter(|(route, _)| !is_of_check_ins(route));
    for (route, methods) in routes {
        let own = Vec::from_iter(questions.iter().filter(|it| route.ends_with(it.0)).map(|it| it.1));
        let paths = if own.is_empty() { vec![""] } else { own };
        let paths = Vec::from_iter(paths.iter().map(|query| format!("{}?{query}", route.replace("{job}", "app"))));
        for path in &paths {
            let reply = feed.get(path).ok();
            if let Some(content) = methods["get"]["responses"]["200"]["content"].get("application/json") {
                assert!(reply.text().trim() != "[]", "{path} has no rows to check");
                assert!(fits(&description, &content["schema"], &reply.json()), "{path}: {}", reply.text());
            }
        }
        let parameters = methods["get"]["parameters"].as_array().into_iter().flatten();
        for parameter in parameters.map(|it| resolved(&description, it)).filter(|it| it["in"] == "query") {
            feed.get(&format!("{}&{}=", paths[0], parameter["name"].as_str().unwrap())).ok();
        }
    }
    for metric in description["components"]["schemas"]["Metric"]["enum"].as_array().unwrap() {
        feed.get(&format!("/api/jobs/app/figures?metric={}", metric.as_str().unwrap())).ok();
    }
}
