"""The alarms and the dashboard. docs/operating.md says what to do about each alarm."""

from collections.abc import Sequence

from aws_cdk import Aws, Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from skymarshal_infra.workflow import CheckpointedWorkflow

_PERIOD = Duration.minutes(5)

# Metrics that the functions log, each with what one occurrence means.
_INCIDENTS = {
    "ThreadsFailed": "A thread failed. `skymarshal threads --status failed` says which, and `show` says why.",
    "ThreadsStuck": "A thread lost its execution or its callback, and the reconciler had to step in.",
    "ApprovalsOverdue": "An approval was escalated or expired with no answer.",
    "TaskFailures": "An agent or another task gave up, so a decision may lack a check.",
    "Fallbacks": "The model or the knowledge base failed, and a decision went on without it.",
}


class Monitoring(Construct):
    """Alarms, all sent to one topic, and a dashboard that shows them above what explains them."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        stage: str,
        topic: sns.Topic,
        workflow: CheckpointedWorkflow,
        functions: Sequence[lambda_.Function],
        queues: Sequence[sqs.Queue],
        tables: Sequence[dynamodb.Table],
    ) -> None:
        super().__init__(scope, id)
        self._stage = stage
        self._alarms = list(workflow.alarms)
        _let_alarms_publish(topic)

        for name, meaning in _INCIDENTS.items():
            self._alarm(name, self._logged(name), meaning)
        waiting = [queue.metric_approximate_number_of_messages_visible(period=_PERIOD) for queue in queues]
        self._alarm(
            "DeadLetters", _total(waiting), "Events were not processed. Mend the cause, then `skymarshal redrive`."
        )
        throttles = [self._logged("Throttles"), *(function.metric_throttles(period=_PERIOD) for function in functions)]
        self._alarm("Throttling", _total(throttles), "Lambda or a store has throttled for ten minutes.", periods=2)
        sweeps = workflow.reconciler.metric_invocations(period=_PERIOD)
        self._alarm("ReconcilerSilent", sweeps, "No sweep has run for ten minutes.", periods=2, heartbeat=True)
        for alarm in self._alarms:
            alarm.add_alarm_action(actions.SnsAction(topic))

        machine = workflow.state_machine
        threads = ("ThreadsStarted", "ApprovalsRequested", "ThreadsCompleted")
        graphs: dict[str, Sequence[cloudwatch.IMetric]] = {
            "Threads": [self._logged(name) for name in threads],
            "Incidents": [self._logged(name) for name in _INCIDENTS],
            "Dead letters": waiting,
            "Executions": [
                machine.metric_started(),
                machine.metric_failed(),
                machine.metric_aborted(),
            ],
            "Function errors": [function.metric_errors() for function in functions],
            "Function duration, p95": [function.metric_duration(statistic="p95") for function in functions],
            "Throttles": throttles,
            "Write units": [table.metric_consumed_write_capacity_units() for table in tables],
            "Read units": [table.metric_consumed_read_capacity_units() for table in tables],
        }
        # Dashboard names are global to an account, so the region keeps two deployments of a stage apart.
        dashboard = cloudwatch.Dashboard(self, "Dashboard", dashboard_name=f"SkyMarshal-{stage}-{Aws.REGION}")
        dashboard.add_widgets(cloudwatch.AlarmStatusWidget(alarms=self._alarms, title="Alarms", width=24))
        dashboard.add_widgets(*(cloudwatch.GraphWidget(title=title, left=graphs[title], width=8) for title in graphs))

    def _logged(self, name: str) -> cloudwatch.Metric:
        service = {"service": f"skymarshal-{self._stage}"}
        return cloudwatch.Metric(
            namespace="SkyMarshal", metric_name=name, dimensions_map=service, statistic="Sum", period=_PERIOD
        )

    def _alarm(
        self, name: str, metric: cloudwatch.IMetric, meaning: str, *, periods: int = 1, heartbeat: bool = False
    ) -> None:
        """Ring when the metric is above zero or, for a heartbeat, when it is not."""
        compare, missing = cloudwatch.ComparisonOperator, cloudwatch.TreatMissingData
        alarm = cloudwatch.Alarm(
            self,
            name,
            alarm_name=f"SkyMarshal-{self._stage}-{name}",
            alarm_description=f"{meaning} See {name} in docs/operating.md.",
            metric=metric,
            threshold=1,
            evaluation_periods=periods,
            comparison_operator=compare.LESS_THAN_THRESHOLD
            if heartbeat
            else compare.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
            treat_missing_data=missing.BREACHING if heartbeat else missing.NOT_BREACHING,
        )
        self._alarms.append(alarm)


def _let_alarms_publish(topic: sns.Topic) -> None:
    """The TLS policy replaces the topic's default one, which is what would have let CloudWatch in."""
    topic.add_to_resource_policy(
        iam.PolicyStatement(
            principals=[iam.ServicePrincipal("cloudwatch.amazonaws.com")],
            actions=["sns:Publish"],
            resources=[topic.topic_arn],
            conditions={"StringEquals": {"aws:SourceAccount": Aws.ACCOUNT_ID}},
        )
    )


def _total(metrics: Sequence[cloudwatch.IMetric]) -> cloudwatch.MathExpression:
    named = {f"m{number}": metric for number, metric in enumerate(metrics)}
    expression = " + ".join(f"FILL({name}, 0)" for name in named)
    return cloudwatch.MathExpression(expression=expression, using_metrics=named, period=_PERIOD)
