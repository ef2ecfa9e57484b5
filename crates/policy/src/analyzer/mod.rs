//! One of Pulumi's policy packs, in a process of its own.

mod messages;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use purlin_core::policy::{Finding, Level, Pack, Policy, Subject, Verdict, Whole};
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Diagnostic, Events, Result, Urn, err, listed};
use purlin_launch::Codebase;
use purlin_planner::differences;
use purlin_proto::call::{self, NoReply};
use purlin_proto::plugin::Served;
use purlin_proto::rpc::analyzer_client::AnalyzerClient;
use purlin_proto::transport::Server;
use purlin_proto::{engine_service, rpc};
use tokio::sync::Semaphore;
use tonic::transport::Channel;
use tonic::{Code, Response, Status};

use crate::configuration::{Configured, RuleInfo};
use crate::{Description, PackContext};

/// A pack has this many times as long for an answer as for its start.
const PATIENCE: u32 = 10;
/// As many as the Python SDK has threads, so that no question spends its time in a queue.
const AT_ONCE: usize = 4;
/// How both SDKs begin to say that a rule has read an unknown.
const UNDECIDED: &str = "can't run ";

pub struct Analyzer {
    label: String,
    client: AnalyzerClient<Channel>,
    served: Served,
    patience: Duration,
    turns: Semaphore,
    _logs: Server,
}

pub struct ConfiguredAnalyzer {
    analyzer: Arc<Analyzer>,
    pack: Pack,
    levels: HashMap<String, Level>,
}

impl Analyzer {
    pub async fn start(
        codebase: &Codebase,
        pack_context: &PackContext,
        events: &Events,
    ) -> Result<(Self, Description)> {
        let (label, timeout) =
            (codebase.project.root().display().to_string(), codebase.machine.start_timeout);
        let (logs, listener, context) =
            (engine_service::serve(events.clone())?, events.clone(), &pack_context.context);
        let on_line = move |line| listener.say(Diagnostic::info(format!("policy pack: {line}")));
        let connect = async |channel| {
            Ok(AnalyzerClient::new(channel).max_decoding_message_size(purlin_proto::transport::MAX_MESSAGE))
        };
        let starting = async {
            Served::start(
                codebase.policy_command(context, &logs.address).await?.spawn_plugin()?,
                timeout,
                on_line,
                connect,
            )
            .await
        };
        let (served, client) = starting.await.map_err(|error| {
            error.context(format!("the policy pack in {label} failed to start")).hint("see what it printed above, if anything; `purlin install` in its folder installs what it needs")
        })?;
        let handshake = rpc::AnalyzerHandshakeRequest {
            engine_address: logs.address.clone(),
            root_directory: Some(label.clone()),
            program_directory: Some(label.clone()),
        };
        let stack = rpc::AnalyzerStackConfigureRequest {
            stack: context.stack.name.clone(),
            project: context.stack.project.clone(),
            organization: ORGANIZATION.into(),
            dry_run: context.preview,
            config_secret_keys: context.secret_keys(),
            config: context.config_texts(),
            tags: pack_context.tags.clone(),
        };
        let (patience, turns) = (timeout * PATIENCE, Semaphore::new(AT_ONCE));
        let mut analyzer = Self { label, client, served, patience, turns, _logs: logs };
        analyzer.ask_if_known(analyzer.client.clone().handshake(handshake)).await?;
        analyzer.ask_if_known(analyzer.client.clone().configure_stack(stack)).await?;
        let info = analyzer.ask(analyzer.client.clone().get_analyzer_info(rpc::Empty {})).await?;
        let description = messages::description(info, &codebase.project.runtime)?;
        analyzer.label = description.name.clone();
        Ok((analyzer, description))
    }

    pub async fn configure(
        self: Arc<Self>,
        pack: Pack,
        rules: &[RuleInfo],
        configured: Vec<Configured>,
    ) -> Result<ConfiguredAnalyzer> {
        let named = || rules.iter().map(|rule| rule.name.clone()).zip(&configured);
        let policy_config =
            named().map(|(name, rule)| Ok((name, messages::config(rule)?))).collect::<Result<_>>()?;
        self.ask(self.client.clone().configure(rpc::ConfigureAnalyzerRequest { policy_config })).await?;
        let levels = named().map(|(name, rule)| (name, rule.level)).collect();
        Ok(ConfiguredAnalyzer { analyzer: self, pack, levels })
    }

    pub async fn shut_down(&self) {
        self.served.shut_down().await;
    }

    async fn ask<T>(&self, question: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
        let answer = self.ask_if_known(question).await?;
        answer.ok_or_else(|| err!("the policy pack {} has too old an SDK", self.label).hint("upgrade it"))
    }

    /// `None` if its SDK does not have the call.
    async fn ask_if_known<T>(
        &self,
        question: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<Option<T>> {
        let _turn = self.turns.acquire().await;
        let reply = call::reply(Some(&self.served.process), question);
        let what = match tokio::time::timeout(self.patience, reply).await {
            Ok(Ok(answer)) => return Ok(Some(answer)),
            Ok(Err(NoReply::Status(status))) if status.code() == Code::Unimplemented => return Ok(None),
            Ok(Err(NoReply::Status(status))) => format!("failed: {}", status.message()),
            Ok(Err(NoReply::Crashed(status))) => format!("crashed, with {status}"),
            Ok(Err(NoReply::Unreadable(cause))) => format!("gave no readable answer: {cause}"),
            Err(_) => format!("did not answer within {} s", self.patience.as_secs()),
        };
        Err(err!("the policy pack {} {what}", self.label)
            .hint("nothing is deployed unchecked, so the pack has to be mended"))
    }
}

impl ConfiguredAnalyzer {
    fn findings(&self, response: rpc::AnalyzeResponse, subject: &Urn) -> Vec<Finding> {
        let read = |said: rpc::AnalyzeDiagnostic| {
            let urn = Urn::parse(&said.urn).unwrap_or_else(|_| subject.clone());
            let mut level = messages::level(said.enforcement_level);
            let is_undecided = level == Level::Advisory && said.message.starts_with(UNDECIDED);
            if is_undecided {
                level = self.levels.get(&said.policy_name).copied().unwrap_or(level);
            }
            let verdict = if is_undecided { Verdict::Undecided } else { Verdict::Violated };
            let finding = self.pack.finding(&said.policy_name, level, verdict, &urn, said.message);
            let severity = messages::severity(said.severity);
            (level != Level::Disabled).then_some(Finding { severity, ..finding })
        };
        response.diagnostics.into_iter().filter_map(read).collect()
    }
}

#[async_trait]
impl Policy for ConfiguredAnalyzer {
    fn pack(&self) -> &Pack {
        &self.pack
    }

    async fn remediate(&self, subject: &Subject) -> Result<Vec<Finding>> {
        if !self.levels.values().any(|level| *level == Level::Remediate) {
            return Ok(Vec::new());
        }
        let (urn, mut inputs, mut findings) =
            (subject.step.urn(), subject.step.record.inputs.clone(), Vec::new());
        let answer =
            self.analyzer.ask(self.analyzer.client.clone().remediate(messages::request(subject))).await;
        for rpc::Remediation { policy_name, description, properties, diagnostic } in
            answer.map_err(|error| error.about(urn))?.remediations
        {
            let finding =
                |verdict, message| self.pack.finding(&policy_name, Level::Remediate, verdict, urn, message);
            if !diagnostic.is_empty() {
                findings.push(finding(Verdict::Undecided, diagnostic));
            } else if properties.is_some() {
                let mended = messages::remediated(properties, &inputs)?;
                let changes = differences::between(&inputs, &mended);
                let paths = Vec::from_iter(changes.iter().map(|change| change.path.to_string()));
                if !paths.is_empty() {
                    let message = format!("{description}\nIt changes {}.", listed(&paths));
                    let remedy = Some([std::mem::replace(&mut inputs, mended.clone()), mended]);
                    findings.push(Finding { remedy, ..finding(Verdict::Remediated, message) });
                }
            }
        }
        Ok(findings)
    }

    async fn judge_resource(&self, subject: &Subject) -> Result<Vec<Finding>> {
        if subject.is_deletion() {
            return Ok(Vec::new());
        }
        let answer =
            self.analyzer.ask(self.analyzer.client.clone().analyze(messages::request(subject))).await;
        Ok(self.findings(answer.map_err(|error| error.about(subject.step.urn()))?, subject.step.urn()))
    }

    async fn judge_stack(&self, stack: &Whole) -> Result<Vec<Finding>> {
        let request =
            rpc::AnalyzeStackRequest { resources: stack.resources.iter().map(messages::resource).collect() };
        let answer = self.analyzer.ask(self.analyzer.client.clone().analyze_stack(request)).await?;
        Ok(self.findings(answer, &stack.root))
    }
}
