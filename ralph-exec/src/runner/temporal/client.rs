//! The calls that Ralph makes of a server. None is repeated here.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use temporalio_client::Connection;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, Request, Response, Status};
use temporalio_common::protos::temporal::api::activity::v1::activity_execution_outcome::Value;
use temporalio_common::protos::temporal::api::common::v1::{
    ActivityType, Payload, Payloads, RetryPolicy,
};
use temporalio_common::protos::temporal::api::enums::v1::{
    ActivityIdReusePolicy, TaskQueueKind, TaskQueueType, TimeoutType,
};
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1 as service;

/// No job is ever put on this queue. Workers poll it so that the server can say who is there.
pub const PRESENCE_QUEUE: &str = "ralph-workers";
/// The wait before a call that failed is made again.
pub const PAUSE: Duration = Duration::from_millis(500);

const CALL_TIME: Duration = Duration::from_secs(10);
/// The server answers a poll that has nothing to say before this is up.
const POLL_TIME: Duration = Duration::from_secs(30);
/// A worker that is there takes a job at once, even if it must then wait for a seat.
const PICK_UP_TIME: Duration = Duration::from_secs(8);
/// The server demands some limit. The worker keeps to the job's own.
const LONGEST_JOB: Duration = Duration::from_hours(30 * 24);

#[derive(Clone)]
pub struct Client {
    connection: Connection,
    namespace: String,
}

/// How an activity ended.
pub enum Ended {
    Answered(Json),
    /// The server has no such activity.
    Unknown,
    /// Its worker did not take it.
    NotTaken,
    /// Its worker fell silent, or somebody ended it on the server.
    Lost,
    /// It was cancelled before its worker took it.
    Cancelled,
}

/// An activity, as its worker has it.
pub struct Task {
    pub token: Vec<u8>,
    pub input: Json,
}

/// What an activity was given, or has said.
pub struct Json(Vec<u8>);

impl Json {
    fn of(payloads: Option<Payloads>) -> Self {
        let first = payloads.and_then(|all| all.payloads.into_iter().next());
        Self(first.map_or(vec![], |payload| payload.data))
    }

    pub fn read<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.0)
    }
}

impl Client {
    pub fn new(connection: Connection, namespace: String) -> Self {
        Self {
            connection,
            namespace,
        }
    }

    /// The identity of each worker that has lately polled for presence, with the time of that.
    pub async fn pollers(&self) -> Result<Vec<(String, Timestamp)>, Status> {
        let request = service::DescribeTaskQueueRequest {
            namespace: self.namespace.clone(),
            task_queue: Some(queue_named(PRESENCE_QUEUE)),
            task_queue_type: TaskQueueType::Activity.into(),
            ..Default::default()
        };
        let described = self
            .call(request, CALL_TIME, Connection::describe_task_queue)
            .await?;
        let pollers = described.pollers.into_iter().filter_map(|poller| {
            let at = poller.last_access_time?;
            Some((poller.identity, Timestamp::new(at.seconds, at.nanos).ok()?))
        });
        Ok(pollers.collect())
    }

    /// Starts an activity, unless it has been started. It is lost after `silence` with no heartbeat.
    pub async fn start(
        &self,
        activity: &str,
        queue: &str,
        input: &impl Serialize,
        silence: Duration,
    ) -> Result<(), Status> {
        let request = service::StartActivityExecutionRequest {
            namespace: self.namespace.clone(),
            request_id: activity.into(),
            activity_id: activity.into(),
            activity_type: Some(ActivityType {
                name: "ralph-job".into(),
            }),
            task_queue: Some(queue_named(queue)),
            schedule_to_start_timeout: PICK_UP_TIME.try_into().ok(),
            start_to_close_timeout: LONGEST_JOB.try_into().ok(),
            heartbeat_timeout: silence.try_into().ok(),
            // Whether to try again, and where, is for the supervisor to decide.
            retry_policy: Some(RetryPolicy {
                maximum_attempts: 1,
                ..Default::default()
            }),
            id_reuse_policy: ActivityIdReusePolicy::RejectDuplicate.into(),
            input: Some(payloads(input)),
            ..Default::default()
        };
        match self
            .call(request, CALL_TIME, Connection::start_activity_execution)
            .await
        {
            Err(status) if status.code() != Code::AlreadyExists => Err(status),
            _ => Ok(()),
        }
    }

    /// Waits for the end of an activity, for as long as the server may be away.
    pub async fn end_of(&self, activity: &str) -> Ended {
        let outcome = loop {
            let request = service::PollActivityExecutionRequest {
                namespace: self.namespace.clone(),
                activity_id: activity.into(),
                ..Default::default()
            };
            let polled = self.call(request, POLL_TIME, Connection::poll_activity_execution);
            match polled.await.map(|polled| polled.outcome?.value) {
                Ok(Some(outcome)) => break outcome,
                Ok(None) => {}
                Err(status) if status.code() == Code::NotFound => return Ended::Unknown,
                Err(status) => pause_after(&status).await,
            }
        };
        match outcome {
            Value::Result(result) => Ended::Answered(Json::of(Some(result))),
            Value::Failure(failure) => match failure.failure_info {
                Some(FailureInfo::CanceledFailureInfo(_)) => Ended::Cancelled,
                Some(FailureInfo::TimeoutFailureInfo(timeout))
                    if timeout.timeout_type() == TimeoutType::ScheduleToStart =>
                {
                    Ended::NotTaken
                }
                _ => Ended::Lost,
            },
        }
    }

    /// What came with an activity's latest heartbeat.
    pub async fn progress(&self, activity: &str) -> Result<Json, Status> {
        let request = service::DescribeActivityExecutionRequest {
            namespace: self.namespace.clone(),
            activity_id: activity.into(),
            include_heartbeat_details: true,
            ..Default::default()
        };
        let described = self
            .call(request, CALL_TIME, Connection::describe_activity_execution)
            .await?;
        Ok(Json::of(
            described.info.and_then(|info| info.heartbeat_details),
        ))
    }

    /// The worker learns of this with its next heartbeat.
    pub async fn cancel(&self, activity: &str) -> Result<(), Status> {
        let request = service::RequestCancelActivityExecutionRequest {
            namespace: self.namespace.clone(),
            activity_id: activity.into(),
            request_id: format!("{activity}-cancel"),
            ..Default::default()
        };
        let method = Connection::request_cancel_activity_execution;
        self.call(request, CALL_TIME, method).await.map(drop)
    }

    /// The next activity on a queue, unless there is none for a while.
    pub async fn poll(&self, queue: &str, identity: &str) -> Result<Option<Task>, Status> {
        let request = service::PollActivityTaskQueueRequest {
            namespace: self.namespace.clone(),
            task_queue: Some(queue_named(queue)),
            identity: identity.into(),
            ..Default::default()
        };
        let polled = self
            .call(request, POLL_TIME, Connection::poll_activity_task_queue)
            .await?;
        Ok((!polled.task_token.is_empty()).then(|| Task {
            token: polled.task_token,
            input: Json::of(polled.input),
        }))
    }

    /// Says whether the activity is to stop. `NotFound` means that it has been given up.
    pub async fn heartbeat(&self, task: &Task, progress: &impl Serialize) -> Result<bool, Status> {
        let request = service::RecordActivityTaskHeartbeatRequest {
            namespace: self.namespace.clone(),
            task_token: task.token.clone(),
            details: Some(payloads(progress)),
            ..Default::default()
        };
        let method = Connection::record_activity_task_heartbeat;
        Ok(self
            .call(request, CALL_TIME, method)
            .await?
            .cancel_requested)
    }

    pub async fn complete(&self, task: &Task, answer: &impl Serialize) -> Result<(), Status> {
        let request = service::RespondActivityTaskCompletedRequest {
            namespace: self.namespace.clone(),
            task_token: task.token.clone(),
            result: Some(payloads(answer)),
            ..Default::default()
        };
        let method = Connection::respond_activity_task_completed;
        self.call(request, CALL_TIME, method).await.map(drop)
    }

    async fn call<In, Out>(
        &self,
        message: In,
        limit: Duration,
        method: impl FnOnce(&mut Connection, Request<In>) -> Answer<'_, Out>,
    ) -> Result<Out, Status> {
        let mut request = Request::new(message);
        request.set_timeout(limit);
        let response = method(&mut self.connection.clone(), request).await?;
        Ok(response.into_inner())
    }
}

type Answer<'a, T> = futures_util::future::BoxFuture<'a, Result<Response<T>, Status>>;

pub async fn pause_after(status: &Status) {
    tracing::debug!(code = %status.code(), message = status.message(), "a call failed");
    tokio::time::sleep(PAUSE).await;
}

fn queue_named(name: &str) -> TaskQueue {
    TaskQueue {
        name: name.into(),
        kind: TaskQueueKind::Normal.into(),
        ..Default::default()
    }
}

fn payloads(value: &impl Serialize) -> Payloads {
    let payload = Payload {
        metadata: HashMap::from([("encoding".into(), b"json/plain".into())]),
        data: serde_json::to_vec(value).expect("a message is plain data"),
        ..Default::default()
    };
    Payloads {
        payloads: vec![payload],
    }
}
