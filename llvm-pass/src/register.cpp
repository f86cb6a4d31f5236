// Gives LLVM's pass manager the passes that are written in Rust.

#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/BreakCriticalEdges.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

extern "C" {
using Stage = void (*)(Module *);
Stage bsan_stage(const char *name);
const char *bsan_early_pipeline();
const char *bsan_middle_pipeline();
const char *bsan_late_pipeline();
const char *bsan_cleanup_pipeline();
bool bsan_simplify(Function *);
void bsan_limit_inlining(Function *);
void bsan_state_undefined_loads(Function *);
}

namespace {
struct RunStage : PassInfoMixin<RunStage> {
  Stage stage;
  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    stage(&module);
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

// Each of the two exposes work for the other, so they take turns.
struct Simplify : PassInfoMixin<Simplify> {
  FunctionPassManager cleanup;
  PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses) {
    for (int round = 0; round < 8 && (bsan_simplify(&function) || round == 0); ++round) {
      analyses.invalidate(function, PreservedAnalyses::none());
      cleanup.run(function, analyses);
    }
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

struct Budget : PassInfoMixin<Budget> {
  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    return bsan_limit_inlining(&function), PreservedAnalyses::all();
  }
};

struct Undefined : PassInfoMixin<Undefined> {
  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    return bsan_state_undefined_loads(&function), PreservedAnalyses::all();
  }
};

// Lowering needs it even in a function that is not to be optimised.
struct SplitEdges : BreakCriticalEdgesPass {
  static bool isRequired() { return true; }
};
} // namespace

extern "C" void bsan_register(PassBuilder &builder) {
  auto add = [&builder](auto &passes, const char *pipeline) {
    if (Error error = builder.parsePassPipeline(passes, pipeline))
      report_fatal_error(std::move(error));
  };
  builder.registerPipelineParsingCallback([add](StringRef name, ModulePassManager &passes, auto) {
    if (Stage stage = bsan_stage(name.str().c_str()))
      return passes.addPass(RunStage{{}, stage}), true;
    if (name == "bsan")
      return add(passes, bsan_early_pipeline()), add(passes, bsan_middle_pipeline()),
             add(passes, bsan_late_pipeline()), true;
    return false;
  });
  builder.registerPipelineParsingCallback([add](StringRef name, FunctionPassManager &passes, auto) {
    if (name == "bsan-budget")
      return passes.addPass(Budget()), true;
    if (name == "bsan-undefined")
      return passes.addPass(Undefined()), true;
    if (name == "bsan-split-edges")
      return passes.addPass(SplitEdges()), true;
    if (name != "bsan-simplify")
      return false;
    Simplify simplify;
    add(simplify.cleanup, bsan_cleanup_pipeline());
    return passes.addPass(std::move(simplify)), true;
  });
  builder.registerPipelineStartEPCallback([add](ModulePassManager &passes, auto) {
    add(passes, bsan_early_pipeline()), add(passes, bsan_middle_pipeline());
  });
  builder.registerOptimizerLastEPCallback(
      [add](ModulePassManager &passes, auto, auto) { add(passes, bsan_late_pipeline()); });
}

extern "C" void bsan_drop_variable_records(Function *function) {
  for (Instruction &instruction : instructions(function))
    instruction.dropDbgRecords();
}

extern "C" void bsan_visit_debug_types(Module *module, void (*visit)(Metadata *, void *),
                                       void *state) {
  DebugInfoFinder finder;
  finder.processModule(*module);
  for (DIType *type : finder.types())
    visit(type, state);
}

extern "C" bool bsan_is_parameter(DILocalVariable *variable) { return variable->isParameter(); }

extern "C" uint64_t bsan_enumerator_value(DIEnumerator *enumerator) {
  return *enumerator->getValue().getRawData();
}

extern "C" Function *bsan_clone_function(Function *function) {
  ValueToValueMapTy copies;
  return CloneFunction(function, copies);
}

extern "C" void bsan_start_block(Instruction *first) { first->getParent()->splitBasicBlock(first); }

extern "C" void bsan_erase_blocks(BasicBlock **blocks, size_t count) {
  for (BasicBlock *block : ArrayRef(blocks, count))
    block->dropAllReferences();
  for (BasicBlock *block : ArrayRef(blocks, count))
    block->eraseFromParent();
}

extern "C" void bsan_range_of(LLVMAttributeRef attribute, uint64_t *bounds) {
  const ConstantRange &range = unwrap(attribute).getRange();
  bounds[0] = range.getLower().getLimitedValue(), bounds[1] = range.getUpper().getLimitedValue();
}

extern "C" void bsan_retype_call(CallBase *call, FunctionType *type) {
  call->mutateFunctionType(type);
}

// The parameters whose types change must have no uses.
extern "C" Function *bsan_retype_function(Function *old, FunctionType *type) {
  Function *made = Function::Create(type, old->getLinkage(), "", old->getParent());
  made->copyAttributesFrom(old), made->setComdat(old->getComdat()), made->copyMetadata(old, 0);
  made->takeName(old), made->splice(made->begin(), old);
  for (auto [from, to] : zip(old->args(), made->args()))
    if (from.getType() == to.getType())
      from.replaceAllUsesWith(&to);
  old->replaceAllUsesWith(made), old->eraseFromParent();
  return made;
}
