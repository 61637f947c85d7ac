//! One try at a pipeline: each request to the node that holds its key, the nodes side by side.

use redis::{RedisError, Value};

use super::client::Shared;
use super::failure::{self, Failure};
use super::node::Exchange;
use super::request::Request;
use super::topology::{self, Topology};
use crate::model::error::Error;

/// Fills in the replies that are still missing, as far as it can.
pub fn attempt(
    topology: &mut Topology,
    shared: &Shared,
    requests: &[Request],
    replies: &mut [Option<Value>],
) -> Result<(), Failure> {
    let mut queues = vec![Vec::new(); topology.nodes.len()];
    (0..requests.len())
        .filter(|at| replies[*at].is_none())
        .for_each(|at| queues[topology.owner(&requests[at])].push(at));
    let fails_over = topology.is_cluster() || shared.dialer.sentinel.is_some();
    let (mut failure, mut redirected) = (None, Vec::new());
    for (node, exchange) in exchange_all(topology, shared, requests, &queues) {
        let address = &topology.nodes[node].address;
        let unanswered = &queues[node][exchange.replies.len()..exchange.sent];
        if let Some(at) = unanswered.iter().find(|at| !requests[**at].repeatable) {
            return Err(Error::failed(format!(
                "{address} did not reply to {}, which may have taken effect",
                requests[*at].describe()
            ))
            .into());
        }
        for (&at, reply) in queues[node].iter().zip(exchange.replies) {
            match refusal_in(&reply) {
                Some(error) if error.code() == Some("ASK") => redirected.push((at, node, error)),
                Some(error) if failure::is_passing(&error) || fails_over && failure::is_read_only(&error) => {
                    failure.get_or_insert_with(|| {
                        Failure::Passing(format!("at {address} said: {}", failure::in_words(&error)))
                    });
                }
                _ => replies[at] = Some(reply),
            }
        }
        match exchange.failure {
            Some(lasting @ Failure::Lasting(_)) => return Err(lasting),
            passing => failure = failure.or(passing),
        }
    }
    failure.map_or(Ok(()), Err)?;
    for (at, from, redirection) in redirected {
        replies[at] = Some(follow(topology, shared, &requests[at], from, &redirection)?);
    }
    Ok(())
}

fn refusal_in(reply: &Value) -> Option<RedisError> {
    match reply {
        Value::ServerError(error) => Some(error.clone().into()),
        _ => None,
    }
}

fn exchange_all(
    topology: &mut Topology,
    shared: &Shared,
    requests: &[Request],
    queues: &[Vec<usize>],
) -> Vec<(usize, Exchange)> {
    let mut busy = topology.nodes.iter_mut().zip(queues).enumerate().filter(|(_, (_, queue))| !queue.is_empty()).map(
        |(at, (node, queue))| {
            move || {
                (
                    at,
                    node.exchange(
                        &Vec::from_iter(queue.iter().map(|at| &requests[*at])),
                        &shared.dialer,
                        &shared.pace,
                        &shared.stop,
                    ),
                )
            }
        },
    );
    std::thread::scope(|scope| {
        let own = busy.next();
        let others: Vec<_> = busy.map(|exchange| scope.spawn(exchange)).collect();
        let joined =
            others.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        own.map(|mut exchange| exchange()).into_iter().chain(joined).collect()
    })
}

/// Asks the node that a key has moved to while its slot is migrating.
fn follow(
    topology: &mut Topology,
    shared: &Shared,
    request: &Request,
    from: usize,
    redirection: &RedisError,
) -> Result<Value, Failure> {
    let moving = || Failure::Passing(format!("is moving the key of {}", request.describe()));
    let (host, port) =
        redirection.redirect_node().and_then(|(address, _)| address.rsplit_once(':')).ok_or_else(moving)?;
    let address =
        topology::named_by(&shared.dialer, &topology.nodes[from], host.into(), port.parse().map_err(|_| moving())?);
    let node = topology.node_at(&shared.dialer, &address, &shared.pace)?;
    let mut exchange = topology.nodes[node].exchange(
        &[&Request::keyless("ASKING"), request],
        &shared.dialer,
        &shared.pace,
        &shared.stop,
    );
    match (exchange.failure, exchange.replies.pop()) {
        (Some(_), _) if !request.repeatable => {
            Err(Error::failed(format!("{address} did not reply to {}", request.describe())).into())
        }
        (Some(failure), _) => Err(failure),
        (_, Some(reply)) if refusal_in(&reply).is_some_and(|error| failure::is_passing(&error)) => Err(moving()),
        (_, reply) => reply.ok_or_else(moving),
    }
}
