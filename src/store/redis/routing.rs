//! Makes one attempt at a pipeline. Each request goes to the node that holds its key, and the nodes are asked in
//! parallel.

use std::sync::atomic::Ordering::Relaxed;

use redis::{RedisError, Value};

use super::failure::{self, Failure};
use super::pipeline::Exchange;
use super::request::Request;
use super::topology::Topology;
use crate::model::Error;

impl Topology {
    /// Fills in the replies that are still missing, as far as it can.
    pub fn attempt(&mut self, requests: &[Request], replies: &mut [Option<Value>]) -> Result<(), Failure> {
        let mut queues = vec![Vec::new(); self.nodes.len()];
        (0..requests.len())
            .filter(|at| replies[*at].is_none())
            .for_each(|at| queues[self.owner(&requests[at])].push(at));
        let (mut failure, mut redirected) = (None, Vec::new());
        for (node, exchange) in self.exchange_all(requests, &queues) {
            let address = &self.nodes[node].address;
            let in_doubt = |at: usize| -> Failure {
                let what = requests[at].describe();
                Error::failed(format!("{address} did not reply to {what}, which may have taken effect")).into()
            };
            let unanswered = queues[node].iter().take(exchange.sent).skip(exchange.replies.len());
            if let Some(at) = unanswered.copied().find(|at| !requests[*at].repeatable) {
                return Err(in_doubt(at));
            }
            for (&at, reply) in queues[node].iter().zip(exchange.replies) {
                match refusal_in(&reply) {
                    Some(error) if error.code() == Some("ASK") => redirected.push((at, node, error)),
                    Some(error) if !requests[at].repeatable && failure::is_outage_behind_proxy(&error) => {
                        return Err(in_doubt(at));
                    }
                    // The connection is dropped whether or not this is retried, because after a failover behind one
                    // address it leads to the old primary.
                    Some(error) if failure::is_read_only(&error) => {
                        let problem = format!(
                            "at {address} is a read-only replica; name a primary as summary.url, or as source.url to \
                         write activity"
                        );
                        if !self.access.has_met_primary.load(Relaxed) {
                            return Err(
                                Error::failed(format!("the {} server {problem}", self.access.dialer.table)).into()
                            );
                        }
                        failure.get_or_insert(Failure::Passing(problem));
                    }
                    Some(error) if failure::is_passing(&error) => {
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
            replies[at] = Some(self.follow(&requests[at], from, &redirection)?);
        }
        Ok(())
    }

    fn exchange_all(&mut self, requests: &[Request], queues: &[Vec<usize>]) -> Vec<(usize, Exchange)> {
        let queued = self.nodes.iter_mut().zip(queues).enumerate().filter(|(_, (_, queue))| !queue.is_empty());
        let mut busy = queued.map(|(at, (node, queue))| {
            move || (at, node.exchange(&Vec::from_iter(queue.iter().map(|at| &requests[*at]))))
        });
        std::thread::scope(|scope| {
            let own = busy.next();
            let others: Vec<_> = busy.map(|exchange| scope.spawn(exchange)).collect();
            let joined =
                others.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            own.map(|mut exchange| exchange()).into_iter().chain(joined).collect()
        })
    }

    /// Asks the node that a key has moved to while its slot is migrating.
    fn follow(&mut self, request: &Request, from: usize, redirection: &RedisError) -> Result<Value, Failure> {
        let moving = || Failure::Passing(format!("is moving the key of {}", request.describe()));
        let (host, port) =
            redirection.redirect_node().and_then(|(address, _)| address.rsplit_once(':')).ok_or_else(moving)?;
        let address = self.nodes[from].named(host, port.parse().map_err(|_| moving())?);
        let node = self.node_at(&address)?;
        let mut exchange = self.nodes[node].exchange(&[&Request::keyless("ASKING"), request]);
        match (exchange.failure, exchange.replies.pop()) {
            (Some(_), _) if !request.repeatable => {
                Err(Error::failed(format!("{address} did not reply to {}", request.describe())).into())
            }
            (Some(failure), _) => Err(failure),
            (_, Some(reply)) if refusal_in(&reply).is_some_and(|error| failure::is_passing(&error)) => Err(moving()),
            (_, reply) => reply.ok_or_else(moving),
        }
    }
}

fn refusal_in(reply: &Value) -> Option<RedisError> {
    match reply {
        Value::ServerError(error) => Some(error.clone().into()),
        _ => None,
    }
}
