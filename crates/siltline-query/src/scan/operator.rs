//! What Siltline's own steps of a physical plan have in common.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, Partitioning, PhysicalExpr, PlanProperties, StatisticsArgs,
};

/// A step whose partitions and number of rows follow its first input, if it has one. Any further
/// input is read as one partition. `Display` is its line in `EXPLAIN`.
pub(crate) trait Operator: fmt::Debug + fmt::Display + Clone + Send + Sync + 'static {
    const NAME: &'static str;

    /// What the partitions of one run share.
    type Shared: fmt::Debug + Default + Send + Sync;

    fn schema(&self) -> SchemaRef;

    /// Partitions and rows, for a step without an input.
    fn extent(&self) -> (usize, Precision<usize>) {
        (1, Precision::Absent)
    }

    fn execute(
        &self,
        inputs: &[Arc<dyn ExecutionPlan>],
        shared: &Arc<Self::Shared>,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream>;
}

#[derive(Debug)]
pub(crate) struct OperatorExec<T: Operator> {
    operator: T,
    inputs: Vec<Arc<dyn ExecutionPlan>>,
    shared: Arc<T::Shared>,
    properties: Arc<PlanProperties>,
}

impl<T: Operator> OperatorExec<T> {
    pub fn plan(operator: T, inputs: Vec<Arc<dyn ExecutionPlan>>) -> Arc<dyn ExecutionPlan> {
        let partitions =
            inputs.first().map_or(operator.extent().0, |first| first.output_partitioning().partition_count());
        let properties = PlanProperties::new(
            EquivalenceProperties::new(operator.schema()),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Arc::new(Self { operator, inputs, shared: Arc::default(), properties: Arc::new(properties) })
    }
}

impl<T: Operator> DisplayAs for OperatorExec<T> {
    fn fmt_as(&self, format: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => write!(formatter, "{}", self.operator),
            _ => write!(formatter, "{}: {}", T::NAME, self.operator),
        }
    }
}

impl<T: Operator> ExecutionPlan for OperatorExec<T> {
    fn name(&self) -> &str {
        T::NAME
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().collect()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        let of = |at| if at == 0 { Distribution::UnspecifiedDistribution } else { Distribution::SinglePartition };
        InputDistributionRequirements::new((0..self.inputs.len()).map(of).collect())
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.inputs.len()]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Self::plan(self.operator.clone(), inputs))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.operator.execute(&self.inputs, &self.shared, partition, context)
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        (0..self.inputs.len()).map(|at| if at == 0 { ChildStats::At(partition) } else { ChildStats::Skip }).collect()
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        arguments: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let rows = match (inputs.first(), arguments.partition()) {
            (Some(first), _) => first.num_rows.to_inexact(),
            (None, None) => self.operator.extent().1,
            (None, Some(_)) => Precision::Absent,
        };
        Ok(Arc::new(Statistics::new_unknown(&self.operator.schema()).with_num_rows(rows)))
    }
}
