"""The same workflow on Step Functions. Deploy it with `cdk deploy --app "python app.py"`."""

from pathlib import Path

from aws_cdk import App, CfnOutput, Stack
from constructs import Construct

from skymarshal_infra import CheckpointedWorkflow, CheckpointStore


class Expenses(Stack):
    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        store = CheckpointStore(self, "Store")
        claims = CheckpointedWorkflow(self, "Claims", workflow="expenses:flow", code=Path(__file__).parent, store=store)
        CfnOutput(self, "StateMachineArn", value=claims.state_machine.state_machine_arn)
        url = f"dynamodb://{store.table.table_name}?bucket={store.bucket.bucket_name}&key={store.signing_key.key_id}"
        CfnOutput(self, "StoreUrl", value=url)


if __name__ == "__main__":
    app = App()
    Expenses(app, "Expenses")
    app.synth()
