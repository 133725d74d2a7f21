/* Leaves out the tables for unwinding, up to a tenth of a compressed binary. A panic aborts, so nothing
   reads them. rustc's own switch has no effect on a whole-program link with the standard library. */
SECTIONS { /DISCARD/ : { *(.eh_frame) *(.gcc_except_table*) } } INSERT AFTER .text;
