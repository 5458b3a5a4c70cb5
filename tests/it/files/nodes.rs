//! Two homes on one database.

use rota_store::sql::{Database, Location, Role};

use super::*;

fn new_database() -> String {
    #[expect(clippy::disallowed_methods, reason = "the script names its server this way")]
    let url = std::env::var("ROTA_TEST_POSTGRES").unwrap();
    let name = format!("rota_{}", rota_core::base::random::text::<12>());
    let own = format!("{}/{name}", url.rsplit_once('/').unwrap().0);
    // The client brings its own runtime, which cannot start on an async thread.
    let create = move || {
        let mut admin = Location::Postgres(url).connect(Role::Reader).unwrap().unwrap();
        admin.script(&format!("CREATE DATABASE {name}")).unwrap();
    };
    std::thread::spawn(create).join().unwrap();
    own
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_a_node_judges_only_the_files_of_its_own_home() {
    let (one, two, database) = (crate::home(), crate::home(), new_database());
    for home in [&one, &two] {
        home.configure(format!("{LISTEN}database = '{database}'"));
    }
    let file = declare(&one, "p", &format!("{NOTE}name = 'first'"));
    one.start().await;
    one.ok(&["stop"]).await;

    two.start().await;
    declare(&two, "p", &format!("{NOTE}name = 'second'"));
    let (first, second) = (show(&two, "first").await, show(&two, "second").await);
    assert_eq!([&first["state"], &second["state"]], ["active"; 2]);
    assert_ne!(first["source"]["node"], second["source"]["node"]);
    two.ok(&["stop"]).await;

    std::fs::remove_file(file).unwrap();
    one.start().await;
    assert_eq!(show(&one, "first").await["suspended_reason"], "file_removed");
    assert_eq!(show(&one, "second").await["state"], "active");
}
