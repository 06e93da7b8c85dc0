#include "userspace/compiler/phases.h"

#include "base/memory.h"
#include "userspace/model/build_keys.h"

#include <string.h>

enum rule_kind {
    RULE_PHASE,
    RULE_BESIDE_CODE, /* the phase does not turn the declarations into code */
    RULE_WHOLE_BUILD,
    RULE_SPLICE,
    RULE_DESUGAR,
    RULE_CORE_PASSES,
    RULE_AMONG_CORE_PASSES, /* other phases use this code too */
};

/* A rule covers the modules under its own, and the first that matches applies. */
static const struct phase_rule {
    const char *module, *phase;
    uint8_t trust;
    enum rule_kind kind;
} rules[] = {
    {"GHC.Parser.Header", "Chasing dependencies", 0, RULE_WHOLE_BUILD},
    {"GHC.Unit.Finder", "Chasing dependencies", 0, RULE_WHOLE_BUILD},
    {"GHC.Driver.Finder", "Chasing dependencies", 0, RULE_WHOLE_BUILD},
    {"GHC.Unit.State", "initializing unit database", 0, RULE_WHOLE_BUILD},
    {"GHC.Unit.Database", "initializing unit database", 0, RULE_WHOLE_BUILD},
    {"GHC.Iface.Ext.Ast", "HIE file", 0, RULE_BESIDE_CODE},
    {"GHC.Runtime.Loader", "Loading plugins", 0, RULE_BESIDE_CODE},
    {"GHC.Parser", "Parser", 0, RULE_BESIDE_CODE},
    {"GHC.Tc.Gen.Splice", PHASE_OF_TYPE_CHECKER, 0, RULE_SPLICE},
    {"GHC.Tc.Solver.Rewrite", PHASE_OF_TYPE_CHECKER, TRUST_FAMILY, RULE_BESIDE_CODE},
    {"GHC.Tc.Solver.Flatten", PHASE_OF_TYPE_CHECKER, TRUST_FAMILY, RULE_BESIDE_CODE},
    {"GHC.Tc.Solver.Interact", PHASE_OF_TYPE_CHECKER, TRUST_FAMILY, RULE_BESIDE_CODE},
    {"GHC.Tc.Solver.Monad", PHASE_OF_TYPE_CHECKER, TRUST_FAMILY, RULE_BESIDE_CODE},
    {"GHC.Core.FamInstEnv", NULL, TRUST_FAMILY, RULE_PHASE},
    {"GHC.Tc.Utils.Zonk", PHASE_OF_TYPE_CHECKER, TRUST_BINDER, RULE_BESIDE_CODE},
    {"GHC.Tc.Utils.Monad", PHASE_OF_TYPE_CHECKER, TRUST_BINDER, RULE_BESIDE_CODE},
    {"GHC.Tc.Zonk", PHASE_OF_TYPE_CHECKER, TRUST_BINDER, RULE_BESIDE_CODE},
    {"GHC.Tc", PHASE_OF_TYPE_CHECKER, 0, RULE_BESIDE_CODE},
    {"GHC.Rename", PHASE_OF_TYPE_CHECKER, 0, RULE_BESIDE_CODE},
    {"GHC.HsToCore.Binds", "Desugar", TRUST_BINDER, RULE_DESUGAR},
    {"GHC.HsToCore", "Desugar", 0, RULE_DESUGAR},
    {"GHC.Core.Opt.Pipeline", NULL, TRUST_MODULE, RULE_CORE_PASSES},
    {"GHC.Core.Opt.Simplify.Env", "Simplifier", 0, RULE_PHASE},
    {"GHC.Core.Opt.Simplify", "Simplifier", TRUST_BINDER, RULE_PHASE},
    {"GHC.Core.Opt.OccurAnal", "Simplifier", 0, RULE_AMONG_CORE_PASSES},
    {"GHC.Core.Stats", "Simplifier", 0, RULE_AMONG_CORE_PASSES},
    {"GHC.Core.Opt.Specialise", "Specialise", 0, RULE_PHASE},
    {"GHC.Core.Opt.SpecConstr", "SpecConstr", 0, RULE_PHASE},
    {"GHC.Core.Opt.SetLevels", "Float out", TRUST_BINDER, RULE_PHASE},
    {"GHC.Core.Opt.FloatOut", "Float out", 0, RULE_PHASE},
    {"GHC.Core.Opt.FloatIn", "Float inwards", 0, RULE_PHASE},
    {"GHC.Core.Opt.CSE", "Common sub-expression", 0, RULE_PHASE},
    {"GHC.Core.Opt.DmdAnal", "Demand analysis", 0, RULE_PHASE},
    {"GHC.Core.Opt.CprAnal", "Constructed Product Result analysis", 0, RULE_PHASE},
    {"GHC.Core.Opt.WorkWrap", "Worker Wrapper binds", TRUST_BINDER, RULE_PHASE},
    {"GHC.Core.Opt.CallArity", "Called arity analysis", 0, RULE_PHASE},
    {"GHC.Core.Opt.Exitify", "Exitification transformation", 0, RULE_PHASE},
    {"GHC.Core.Opt.LiberateCase", "Liberate case", 0, RULE_PHASE},
    {"GHC.Core.Opt.StaticArgs", "Static argument", 0, RULE_PHASE},
    {"GHC.Iface.Tidy", "CoreTidy", TRUST_MODULE, RULE_PHASE},
    {"GHC.Iface", "Interface", 0, RULE_BESIDE_CODE},
    {"GHC.CoreToStg.Prep", "CorePrep", TRUST_BINDER, RULE_PHASE},
    {"GHC.CoreToStg", "CoreToStg", TRUST_MODULE, RULE_PHASE},
    {"GHC.Stg", "CoreToStg", 0, RULE_PHASE},
    {"GHC.Driver.CodeOutput", "CodeGen", TRUST_MODULE, RULE_PHASE},
    {"GHC.CmmToAsm", "CodeGen", TRUST_MODULE, RULE_PHASE},
    {"GHC.CmmToLlvm", "CodeGen", 0, RULE_PHASE},
    {"GHC.StgToCmm", "CodeGen", 0, RULE_PHASE},
    {"GHC.Cmm", "CodeGen", 0, RULE_PHASE},
    {"GHC.StgToByteCode", "ByteCodeGen", TRUST_MODULE, RULE_PHASE},
    {"GHC.CoreToByteCode", "ByteCodeGen", TRUST_MODULE, RULE_PHASE},
    {"GHC.ByteCode.Asm", "ByteCodeGen", 0, RULE_PHASE},
    {"GHC.Linker.Loader", "Loading code", 0, RULE_BESIDE_CODE},
    {"GHC.Runtime.Linker", "Loading code", 0, RULE_BESIDE_CODE},
};

struct frame_meaning phases_meaning_of(const struct name *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(rules) && name->kind == NAME_HASKELL; i++) {
        size_t length = strlen(rules[i].module);
        if (!strncmp(name->module, rules[i].module, length) && (!name->module[length] || name->module[length] == '.'))
            return (struct frame_meaning){.rule = (uint16_t)(i + 1), .trust = rules[i].trust};
    }
    return (struct frame_meaning){0};
}

/* The outermost phase wins, as with -ddump-timings: work that an earlier phase left as a thunk counts where it is done.
 */
void phases_see_frame(struct phase_search *search, struct frame_meaning meaning)
{
    if (!search->plugin && !search->in_splice)
        search->plugin = meaning.plugin;
    if (!meaning.rule)
        return;
    const struct phase_rule *rule = &rules[meaning.rule - 1];
    search->in_splice |= rule->kind == RULE_SPLICE && !search->plugin;
    search->in_core_passes |= rule->kind == RULE_CORE_PASSES;
    if (search->phase || (rule->kind == RULE_AMONG_CORE_PASSES && !search->in_core_passes))
        return;
    /* In 9.0 the simplifier forces the desugarer's result from the module that drives all the passes. */
    search->phase = rule->kind == RULE_DESUGAR && search->in_core_passes ? "Simplifier" : rule->phase;
    search->outside_modules = rule->kind == RULE_WHOLE_BUILD;
}

bool phases_work_on_code(const char *phase)
{
    for (size_t i = 0; i < ARRAY_LENGTH(rules); i++)
        if (rules[i].phase && !strcmp(rules[i].phase, phase))
            return rules[i].kind == RULE_PHASE || rules[i].kind == RULE_DESUGAR;
    return false;
}
