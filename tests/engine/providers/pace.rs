//! The limit on calls to AWS counts the calls that send a request, and no others.

use furrow::aws::{Paces, Traffic};
use furrow::state::State;

use super::fleet::{Fleet, plan};
use crate::support::{Moto, eventually};

#[tokio::test]
async fn data_sources_that_send_no_request_are_not_counted_and_those_that_do_are() {
    // This test counts the emulator's requests, so it has an emulator of its own.
    let (moto, paces) = (Moto::start(), Paces::new(5));
    let traffic = Traffic::new(&paces);
    let fleet = Fleet::new(&["aws"], moto.credentials()).await.paced(&traffic);
    let counted_after = async |ty: &str, count: usize| {
        plan(&fleet.engine(&format!("data {ty} it {{ count = {count} }}")), State::default()).await;
        traffic.reaches().iter().map(|reach| paces.of(reach).counted()).sum::<u64>()
    };

    // Calls count until one is seen on its own. That happens at the latest when the burst of 50 is
    // used up, and the limit spaces them out. The bounds leave room for a busy machine.
    let first = counted_after("aws_partition", 1000).await;
    let requests = moto.requests();
    let second = counted_after("aws_partition", 1000).await;
    println!("COUNTED {first} {second}");
    assert!(first < 150 && second - first < 50, "{first}, then {second}");
    assert_eq!(counted_after("aws_vpcs", 20).await, second + 20);
    eventually("the emulator's log", || (moto.requests() == requests + 20).then_some(()));
}
