//! Nodes whose own clocks are wrong.

use rota_store::sql::{Database, Location, Role};

use super::Cluster;

/// A test cannot set a clock, but it can change what the server says of its own.
const TEN_YEARS_ON: &str = "
    CREATE FUNCTION public.clock_timestamp() RETURNS TIMESTAMPTZ LANGUAGE SQL
      AS $$ SELECT pg_catalog.clock_timestamp() + INTERVAL '10 years' $$;
    ALTER DATABASE postgres SET search_path = public, pg_catalog";

#[tokio::test]
#[ignore = "needs scripts/with-postgres"]
async fn nodes_go_by_the_clock_of_postgres_however_far_off_their_own() {
    let cluster = Cluster::of(2, 4).await;
    let server = Location::Postgres(cluster.server.url.clone());
    let shift = move || server.connect(Role::Writer).unwrap().unwrap().script(TEN_YEARS_ON);
    tokio::task::spawn_blocking(shift).await.unwrap().unwrap();
    for node in &cluster.nodes {
        node.start().await;
    }
    cluster.nodes[0].home.ok(&["add", "* * * * * *", "Tick.", "--notify"]).await;
    // By then each has been steady for long enough to judge the other.
    cluster.until_count("runs", |count| count >= 12).await;

    let on_time = "due_at > EXTRACT(EPOCH FROM now() + INTERVAL '9 years') * 1e6
                   AND due_at <= finished_at";
    assert_eq!(cluster.count(&format!("runs WHERE NOT ({on_time})")).await, 0);
    assert_eq!(cluster.count("nodes WHERE seq <= 2").await, 2, "neither has had to join again");
    let status = cluster.nodes[1].sees(&["ash up", "birch up"]).await;
    assert_eq!(status["plans"]["stranded"], 0);
    cluster.check_promises().await;
}
